import fc from 'fast-check';
import { expect, test } from 'vitest';
import { LeanQueue } from '../../src/rules/lean-queue.js';

test('a lean queue holds what an array would', () => {
  const move = fc.tuple(fc.constantFrom('push', 'push', 'unshift', 'take', 'take', 'clear'), fc.nat(3));
  fc.assert(
    fc.property(fc.array(move, { size: 'medium' }), (moves) => {
      const queue = new LeanQueue<object>();
      const array = [];
      for (const [number, [how, index]] of moves.entries()) {
        if (how === 'push' || how === 'unshift') for (const one of [queue, array]) one[how]({ number });
        else if (how === 'clear') {
          queue.clear();
          array.length = 0;
        } else if (index < array.length) expect(queue.take(index)).toEqual(array.splice(index, 1)[0]);
        expect([queue.length, queue.first, queue.at(index)]).toEqual([array.length, array[0], array[index]]);
        expect(queue.toArray()).toEqual(array);
      }
    }),
    { seed: 1, numRuns: 200 },
  );
});
