import { setImmediate } from 'node:timers/promises';

// Engines live in long-running processes, so the figures should not be those of code that is yet to be compiled.
export const WARM_UP_MS = 2000;

export const range = (count) => Array.from({ length: count }, (_, index) => index);

/** By nearest rank. */
export function percentile(values, fraction) {
  return values.toSorted((a, b) => a - b)[Math.ceil(values.length * fraction) - 1];
}

export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** Each numeric figure's median over the rounds, in nested objects too. Any other figure is the first round's. */
export function medians(rounds) {
  const [first] = rounds;
  if (typeof first === 'number') return median(rounds);
  if (first?.constructor !== Object) return first;
  const merge = (name) => [name, medians(rounds.map((round) => round[name]))];
  return Object.fromEntries(Object.keys(first).map(merge));
}

export async function timed(work) {
  const cpu = process.cpuUsage();
  const start = performance.now();
  const value = await work();
  const ms = performance.now() - start;
  const { user, system } = process.cpuUsage(cpu);
  return { value, ms, cpuMs: (user + system) / 1000 };
}

/** Makes `count` calls from several callers, each of which awaits one before it makes the next. */
export async function concurrently(count, call, callers = 1000) {
  let next = 0;
  const caller = async () => {
    while (next < count) await call(next++);
  };
  await Promise.all(range(Math.min(count, callers)).map(caller));
}

/** `done` resolves at the `count`th call of `tick`. */
export function countdown(count) {
  let left = count;
  let tick;
  const done = new Promise((resolve) => {
    tick = () => --left === 0 && resolve();
  });
  return { tick, done };
}

/** Resolves once a Waitstate engine has reported the event `count` more times. */
export function events(engine, type, count) {
  const { tick, done } = countdown(count);
  return done.then(engine.on(type, tick));
}

/** Buffers count too. The store's mapped file does not: the system can take those pages back. */
export function heapBytes() {
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return heapUsed + arrayBuffers;
}

export async function liveHeapBytes() {
  globalThis.gc();
  await setImmediate();
  globalThis.gc();
  return heapBytes();
}

/** Reads a figure at intervals until the returned function is called, which gives its peak. */
function watchPeak(read, intervalMs) {
  let peak = read();
  const sampler = setInterval(() => {
    peak = Math.max(peak, read());
  }, intervalMs);
  return () => {
    clearInterval(sampler);
    return Math.max(peak, read());
  };
}

export const watchHeap = () => watchPeak(heapBytes, 100);

/** The peak is the longest that the event loop was held, in milliseconds. */
export function watchStalls() {
  let last = performance.now();
  return watchPeak(() => {
    const before = last;
    last = performance.now();
    return last - before;
  }, 1);
}
