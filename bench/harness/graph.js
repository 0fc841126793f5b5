import { range } from './measure.js';

const LAYERS = 20;
const MAX_PARENTS = 5;

/** Park and Miller's generator, so that every engine gets the same graph. */
function randomBelow(seed) {
  let state = seed;
  return (limit) => {
    state = (state * 48_271) % 2_147_483_647;
    return state % limit;
  };
}

/** Runs in layers, each after one to five of the layer before, shuffled. `value` is what each must come to. */
export function graphOf(count, name) {
  const below = randomBelow(2026);
  const width = Math.ceil(count / LAYERS);
  const idOf = (layer, place) => `${name}-${layer}-${place}`;
  const nodes = range(LAYERS).flatMap((layer) =>
    range(width).map((place) => {
      const parents =
        layer === 0 ? [] : range(1 + below(MAX_PARENTS)).map(() => idOf(layer - 1, below(width)));
      return { id: idOf(layer, place), parents: [...new Set(parents)], value: layer + 1, order: below(1e9) };
    }),
  );
  return nodes.sort((a, b) => a.order - b.order);
}
