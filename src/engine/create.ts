import { createActor } from 'xstate';
import { FRESH_CONTEXT } from '../../machines/run.js';
import { STEP_CHARTS } from '../../machines/steps/index.js';
import { allIds, type LiteralIds } from '../rules/literal-ids.js';
import type { Program } from '../rules/registry.js';
import { timeAfter } from '../rules/time.js';
import type { RunTrace } from '../rules/trace.js';
import type { Work } from '../rules/work.js';
import { EMPTY_LAYER, type Layer } from '../state/layers.js';
import { NO_LIMITS } from '../state/measure.js';
import type { RunRecord } from '../store/run-record.js';
import type { Host } from './host.js';
import type { Brood } from './reach.js';
import { Run } from './run.js';
import { applyPatch } from './run-state.js';
import { follow } from './transitions.js';

export interface NewRun {
  readonly id: string;
  readonly nonce: string;
  readonly program: Program;
  /** Already checked against the limits. */
  readonly input: Layer;
  readonly literals: LiteralIds;
  readonly priority: number;
  readonly parentId?: string;
  readonly inherited?: string | undefined;
  readonly trace?: RunTrace | undefined;
}

const NO_WAITERS: readonly string[] = [];
const NO_GROUPS: RunRecord['groups'] = [];

export function* createBrood(host: Host, { inherited: state, inputs, ...shared }: Brood): Work {
  const inherited = state.sizeBytes > 0 && inputs.size > 0 ? `${host.store.head.sequence + 1}` : undefined;
  if (inherited !== undefined) host.store.inherited.put(inherited, state, inputs.size);
  const { program, literals, priority, parentId } = shared;
  for (const [id, input] of inputs) {
    // Not the id: were this child pruned, another run could be dispatched under it.
    const nonce = host.environment.newId();
    createRun(host, { id, nonce, program, input, literals, priority, parentId, inherited });
    yield;
  }
}

export function createRun(
  host: Host,
  { id, nonce, program, input, literals, priority, parentId, inherited, trace }: NewRun,
): void {
  const { store } = host;
  const { name, version, steps, deadlineMs } = program.definition;
  const first = steps[0];
  const now = host.environment.now();
  const record: RunRecord = {
    id,
    workflow: name,
    version,
    sequence: ++store.head.sequence,
    nonce,
    parentId,
    createdAt: now,
    updatedAt: now,
    status: 'running',
    step: first?.name,
    kind: first?.kind,
    phase: first ? STEP_CHARTS[first.kind].initial : '',
    context:
      deadlineMs === undefined ? FRESH_CONTEXT : { ...FRESH_CONTEXT, deadlineAt: timeAfter(now, deadlineMs) },
    inherited,
    hasBulk: false,
    recent: EMPTY_LAYER,
    hasLiterals: literals.size > 0,
    groups: NO_GROUPS,
    itemCount: 0,
    seenOrder: 0,
    finishOrder: 0,
    error: undefined,
    blockedReason: undefined,
    transitions: 1,
    startedChildren: 0,
    recoveries: 0,
    timeline: [],
    timelinePages: 0,
    priority,
    signalsReceived: 0,
    signalsBuffered: 0,
    hasReceipts: false,
    wasCompensated: false,
    undoErrors: 0,
    trace,
  };
  const run = new Run(record, program, undefined);
  // Nobody can be waiting for an id that has only just been made up.
  if (id === nonce || parentId !== undefined) run.waiters = NO_WAITERS;
  host.runs.add(run);
  applyPatch(host, run, input, NO_LIMITS);
  if (record.hasLiterals) {
    store.literals.put(id, literals);
    for (const named of allIds(literals)) store.namers.add(named, id);
  }
  // Timers are armed by commits.
  if (deadlineMs !== undefined) host.snapshots.hurry();
  host.events.record(run, 'started');
  for (const tap of host.taps) tap.started?.(run);
  if (first) {
    host.advance(run);
    return;
  }
  // With no steps, starting the machine finishes it.
  run.actor = createActor(program.machine, { parent: host.supervisor, id }).start();
  follow(host, run);
}
