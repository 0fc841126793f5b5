import { AsyncResource } from 'node:async_hooks';

// All that a resource needs. Its other symbols hold what it has copied from the caller's `AsyncLocalStorage`s.
const BOOKKEEPING = ['async_id_symbol', 'trigger_async_id_symbol', 'destroyed'];

// Node has no call for an empty context, and even this module may first be imported within a request.
const blank = new AsyncResource('waitstate', { triggerAsyncId: 0 });
for (const symbol of Object.getOwnPropertySymbols(blank))
  if (!BOOKKEEPING.includes(symbol.description ?? '')) Reflect.set(blank, symbol, undefined);

/** Calls back with no store in any `AsyncLocalStorage`. What it enters there is not seen by anyone else. */
export function isolated<Result>(callback: () => Result): Result {
  return blank.runInAsyncScope(() => new AsyncResource('waitstate').runInAsyncScope(callback));
}
