import { inspect, types } from 'node:util';

/** Copies one member of a container. */
type Copier = (member: unknown) => unknown;
type Members = Record<string | symbol, unknown>;
type Collection = Map<unknown, unknown> | Set<unknown>;

// An element this far out makes an array sparse, so that a length costs no memory.
const FAR_INDEX = 2 ** 31;

const collections = new WeakMap<object, () => Collection>();

/**
 * A proxy that behaves as a copy of a container of state, and copies each member when it is first touched.
 * Undefined for any other object.
 */
export function standInFor(source: object, copy: Copier): object | undefined {
  if (Array.isArray(source) || Object.getPrototypeOf(source) === Object.prototype)
    return new LazyMembers(source as Members, copy).proxy;
  return types.isMap(source) || types.isSet(source) ? lazyCollection(source, copy) : undefined;
}

/** A proxy does not pass for a Map or a Set, so whatever tests for one asks here first. */
export function withoutStandIn(value: object): object {
  return collections.get(value)?.() ?? value;
}

/** `console.log` looks past a proxy, at its target. `whole` gives what it should show. */
export function showAs(target: object, whole: () => object): void {
  Object.defineProperty(target, inspect.custom, { value: whole, configurable: true });
}

/** The target holds the members that have been touched, so each trap only has to fetch its own first. */
class LazyMembers implements ProxyHandler<Members> {
  readonly proxy: object;
  readonly #target: Members;
  /** Undefined once the target is whole. */
  #source: Members | undefined;
  #deleted: Set<string | symbol> | undefined;
  /** The shortest that an array has been. The source's elements from there on are gone. */
  #leastLength = Infinity;

  constructor(
    source: Members,
    private readonly copy: Copier,
  ) {
    this.#source = source;
    this.#target = (Array.isArray(source) ? sparseArray(source.length) : {}) as Members;
    showAs(this.#target, () => this.#fill());
    this.proxy = new Proxy(this.#target, this);
  }

  get(target: Members, key: string | symbol, receiver: unknown): unknown {
    if (!this.#isPending(key)) return Reflect.get(target, key, receiver);
    const member = this.#source?.[key];
    if (typeof member !== 'object') return member;
    this.#fetch(key);
    return target[key];
  }

  has(target: Members, key: string | symbol): boolean {
    return this.#isPending(key) || key in target;
  }

  getOwnPropertyDescriptor(target: Members, key: string | symbol): PropertyDescriptor | undefined {
    this.#fetch(key);
    return Reflect.getOwnPropertyDescriptor(target, key);
  }

  // An assignment comes here too.
  defineProperty(target: Members, key: string | symbol, descriptor: PropertyDescriptor): boolean {
    this.#fetch(key);
    const isDefined = Reflect.defineProperty(target, key, descriptor);
    if (Array.isArray(target)) this.#leastLength = Math.min(this.#leastLength, target.length);
    return isDefined;
  }

  deleteProperty(target: Members, key: string | symbol): boolean {
    if (!Reflect.deleteProperty(target, key)) return false;
    this.#deleted = (this.#deleted ?? new Set<string | symbol>()).add(key);
    return true;
  }

  ownKeys(): (string | symbol)[] {
    return Reflect.ownKeys(this.#fill());
  }

  preventExtensions(): boolean {
    return Reflect.preventExtensions(this.#fill());
  }

  #isPending(key: string | symbol): boolean {
    if (!this.#source || Object.hasOwn(this.#target, key) || !Object.hasOwn(this.#source, key)) return false;
    return !this.#deleted?.has(key) && (this.#leastLength === Infinity || Number(key) < this.#leastLength);
  }

  #fetch(key: string | symbol): void {
    if (this.#isPending(key)) this.#target[key] = this.copy(this.#source?.[key]);
  }

  /** Keys come in the source's order, whichever were touched first, and then those that were added. */
  #fill(): Members {
    const target = this.#target;
    if (this.#source === undefined) return target;
    Reflect.deleteProperty(target, inspect.custom);
    const touched = new Set(Array.isArray(target) ? [] : Object.getOwnPropertyNames(target));
    for (const key of Object.keys(this.#source)) {
      if (!this.#deleted?.has(key) && touched.delete(key)) moveToEnd(target, key);
      else this.#fetch(key);
    }
    for (const key of touched) moveToEnd(target, key);
    this.#source = undefined;
    return target;
  }
}

function sparseArray(length: number): unknown {
  const array: unknown[] = [];
  array[FAR_INDEX] = undefined;
  array.length = length;
  return array;
}

function moveToEnd(object: object, key: string): void {
  const descriptor = Object.getOwnPropertyDescriptor(object, key) as PropertyDescriptor;
  if (Reflect.deleteProperty(object, key)) Object.defineProperty(object, key, descriptor);
}

/** `size`, `has` and `get` copy no more than they give. Any other method copies the whole first. */
function lazyCollection(source: Collection, copy: Copier): object {
  const target: Collection = types.isMap(source) ? new Map() : new Set();
  const read = new Map<unknown, unknown>();
  let isWhole = false;
  const valueAt = (key: unknown): unknown => {
    if (!read.has(key)) read.set(key, copy((source as Map<unknown, unknown>).get(key)));
    return read.get(key);
  };
  const fill = (): Collection => {
    if (isWhole) return target;
    Reflect.deleteProperty(target, inspect.custom);
    for (const key of source.keys()) {
      if (target instanceof Map) target.set(copy(key), valueAt(key));
      else target.add(copy(key));
    }
    isWhole = true;
    return target;
  };
  showAs(target, fill);
  const proxy: object = new Proxy(target, {
    get(_, name): unknown {
      if (name === 'size') return (isWhole ? target : source).size;
      const member: unknown = Reflect.get(target, name);
      if (typeof member !== 'function' || name === 'constructor' || Object.hasOwn(target, name))
        return member;
      return (...values: unknown[]): unknown => {
        if (!isWhole && name === 'has') return source.has(values[0]);
        if (!isWhole && name === 'get') return valueAt(values[0]);
        const result: unknown = Reflect.apply(member, fill(), values);
        return result === target ? proxy : result;
      };
    },
    ownKeys: () => Reflect.ownKeys(fill()),
    preventExtensions: () => Reflect.preventExtensions(fill()),
  });
  collections.set(proxy, fill);
  return proxy;
}
