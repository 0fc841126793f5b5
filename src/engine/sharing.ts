import { existsSync, realpathSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { Engine } from '../contract/api.js';
import { sharedByCopies } from '../contract/copies.js';
import { quote } from '../contract/text.js';
import type { OpenedEngine } from './engine.js';
import type { Settings } from './settings.js';

interface Owner extends OpenedEngine {
  readonly settings: Settings;
}

// Long enough for an engine that is being closed to let go.
const STANDBY_PATIENCE_MS = 1000;
const FIXED_AT_OPEN = ['concurrency', 'queues', 'durability', 'limits', 'retentionMs'] as const;

/** By the store's real path. */
const owned = sharedByCopies('ownedStores', () => new Set<string>());
const shared = sharedByCopies('sharedEngines', () => new Map<string, Promise<Owner>>());

/** Opens an engine in the knowledge of those that this process has open already. */
export async function openInProcess(settings: Settings, open: () => Promise<OpenedEngine>): Promise<Engine> {
  const path = realPathOf(resolve(settings.path));
  if (!settings.isShared) return (await own(path, settings, open)).engine;
  for (let known = shared.get(path); known; known = shared.get(path)) {
    const owner = await known.catch(() => undefined);
    if (owner && (await share(owner, settings))) return owner.engine;
    if (shared.get(path) === known) shared.delete(path);
  }
  const opening = own(path, settings, open);
  shared.set(path, opening);
  const forget = (): unknown => shared.get(path) === opening && shared.delete(path);
  void opening.then(({ ended }) => ended).then(forget, forget);
  return (await opening).engine;
}

async function own(path: string, settings: Settings, open: () => Promise<OpenedEngine>): Promise<Owner> {
  const alarm = setTimeout(() => owned.has(path) && warnOfStandby(path), STANDBY_PATIENCE_MS);
  const opened = await open().finally(() => clearTimeout(alarm));
  owned.add(path);
  void opened.ended.then(() => owned.delete(path));
  return { ...opened, settings };
}

/** False if the engine has been closed or has failed. By then it has let its store go. */
async function share({ isOpen, ended, add, settings: first }: Owner, settings: Settings): Promise<boolean> {
  if (!isOpen()) return ended.then(() => false);
  if (FIXED_AT_OPEN.some((name) => !isDeepStrictEqual(first[name], settings[name]))) {
    const problem = `The shared engine at ${quote(first.path)} keeps the options that it was first opened with.`;
    process.emitWarning(
      `${problem} Restart the process to change them.`,
      'WaitstateWarning',
      'WAITSTATE_SHARED',
    );
  }
  await add(settings);
  return true;
}

function warnOfStandby(path: string): void {
  const problem = `A standby is waiting for the store at ${quote(path)}, which this very process has open.`;
  const advice = 'For hot reload, or a module that is loaded twice, give every openEngine() `shared: true`.';
  process.emitWarning(`${problem} ${advice}`, 'WaitstateWarning', 'WAITSTATE_STANDBY');
}

/** The same before and after the directory has been made. */
function realPathOf(path: string): string {
  if (existsSync(path)) return realpathSync(path);
  return dirname(path) === path ? path : join(realPathOf(dirname(path)), basename(path));
}
