import type { Findings } from './measure.js';
import { inspectAndCopy, inspectValue, type ValueLimits } from './measure.js';
import { EMPTY_STATE, type State } from './state.js';

/** Checked values that nobody else holds a reference to. */
export interface Layer {
  readonly values: State;
  /** At least their measured size: a key that was overwritten may still be counted. */
  readonly sizeBytes: number;
  /** The codecs that it takes to read them. Only a patch or an input tells. */
  readonly codecs?: ReadonlySet<string>;
}

/** Nothing in its values has to be escaped, which spares their encoding a look. It is stored like any other. */
export class OrdinaryLayer implements Layer {
  constructor(
    readonly values: State,
    readonly sizeBytes: number,
  ) {}
}

export const EMPTY_LAYER: Layer = { values: EMPTY_STATE, sizeBytes: 0 };

/** Takes in an object from user code. Throws a `Refusal`, or whatever one of its getters throws. */
export function admit(values: State, limits: ValueLimits): Layer {
  const findings = inspectAndCopy(values, limits);
  return layerOf(findings.copy, findings);
}

/** For values that are already state somewhere, and so need no copy. */
export function adopt(values: State, limits: ValueLimits): Layer {
  return layerOf(values, inspectValue(values, limits));
}

function layerOf(values: State, { sizeBytes, codecs, isOrdinary }: Findings): Layer {
  if (codecs) return { values, sizeBytes, codecs };
  return isOrdinary ? new OrdinaryLayer(values, sizeBytes) : { values, sizeBytes };
}

export function overlay(below: Layer, above: Layer): Layer {
  if (below.sizeBytes === 0) return above;
  if (above.sizeBytes === 0) return below;
  const values = Object.assign({}, below.values, above.values);
  const sizeBytes = below.sizeBytes + above.sizeBytes;
  const isOrdinary = below instanceof OrdinaryLayer && above instanceof OrdinaryLayer;
  return isOrdinary ? new OrdinaryLayer(values, sizeBytes) : { values, sizeBytes };
}

/** Later layers win. */
export function mergeLayers(layers: readonly Layer[]): Layer {
  const values: Record<string, unknown> = {};
  let sizeBytes = 0;
  for (const layer of layers) {
    Object.assign(values, layer.values);
    sizeBytes += layer.sizeBytes;
  }
  return { values, sizeBytes };
}
