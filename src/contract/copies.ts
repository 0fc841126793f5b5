// Bundlers, hot reload and dual ESM and CommonJS imports all load the package more than once in one process.

/** Raise it when the shape of anything that copies share changes. */
const LAYOUT = 1;

/** The one value of this name in the process, whichever copy of the package made it. */
export function sharedByCopies<Value>(name: string, make: () => Value): Value {
  const key = Symbol.for(`waitstate.${LAYOUT}.${name}`);
  if (!Object.hasOwn(globalThis, key)) Object.defineProperty(globalThis, key, { value: make() });
  return Reflect.get(globalThis, key);
}

/** Makes `instanceof` accept an instance of the class of that name from any copy. */
export function recogniseCopies(type: abstract new (...parameters: never[]) => object, name: string): void {
  const mark = Symbol.for(`waitstate.${name}`);
  Object.defineProperty(type.prototype, mark, { value: true });
  Object.defineProperty(type, Symbol.hasInstance, {
    // A subclass inherits this, and must match only its own instances.
    value(this: unknown, value: unknown): boolean {
      if (this !== type) return Function.prototype[Symbol.hasInstance].call(this, value);
      return typeof value === 'object' && value !== null && mark in value;
    },
  });
}
