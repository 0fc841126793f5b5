import type { StepPlan } from '../../../machines/plan.js';
import { FRESH_CONTEXT } from '../../../machines/run.js';
import { STEP_CHARTS } from '../../../machines/steps/index.js';
import { createWorkflowMachine, type WorkflowMachine } from '../../../machines/workflow.js';
import type { RunError } from '../../contract/errors.js';
import type { Tags } from '../../contract/tags.js';
import { type Aliases, originalName } from '../../rules/identity.js';
import { allIds, type LiteralIds } from '../../rules/literal-ids.js';
import type { Registry } from '../../rules/registry.js';
import { CHILD_DIGEST } from '../../rules/taken-ids.js';
import { timeAfter } from '../../rules/time.js';
import type { RunTrace } from '../../rules/trace.js';
import { EMPTY_LAYER, type Layer } from '../../state/layers.js';
import { NO_LIMITS } from '../../state/measure.js';
import { NO_LINKS } from '../../store/dependents.js';
import { RunRecord } from '../../store/run-record.js';
import type { Store } from '../../store/store.js';
import type { Environment } from '../environment.js';
import type { Scheduler } from '../scheduler.js';
import type { Commits } from './commits.js';
import type { Events } from './events.js';
import { Run } from './run.js';
import type { RunStates } from './run-states.js';
import type { Supervisor } from './supervisor.js';
import type { Taps } from './taps.js';
import type { Transitions } from './transitions.js';
import type { WorkingSet } from './working-set.js';

/** What the runs of one dispatch or one fan-out have in common. */
export interface Origin {
  readonly workflow: string;
  readonly version: number;
  readonly deadlineMs: number | undefined;
  readonly literals: LiteralIds;
  readonly priority: number;
  readonly tags?: Tags | undefined;
  readonly parentId?: string;
  readonly cancelsWithParent?: boolean | undefined;
  /** The run that it is a fork of, the step that it begins at, and that run's names for its steps. */
  readonly fork?: { readonly of: string; readonly step: string; readonly aliases: Aliases | undefined };
  /** The key of a layer that counts the run among its heirs. */
  readonly inherited?: string | undefined;
  readonly trace?: RunTrace | undefined;
  readonly inputDigest?: string | undefined;
  /** In place of a digest. The input must be large enough to be stored in chunks. */
  readonly keepsInput?: boolean;
  /** The run is to fail with this, and never begin. */
  readonly refusal?: RunError;
}

interface Parts {
  readonly store: Store;
  readonly registry: Registry;
  readonly environment: Environment;
  readonly scheduler: Scheduler;
  readonly runs: WorkingSet;
  readonly states: RunStates;
  readonly supervisor: Supervisor;
  readonly transitions: Transitions;
  readonly commits: Commits;
  readonly events: Events;
  readonly taps: Taps;
}

export class RunFactory {
  #standIn: WorkflowMachine | undefined;

  constructor(private readonly parts: Parts) {}

  /** Saves a layer for runs to share, and gives its key. */
  share(layer: Layer, heirs: number): string | undefined {
    const { store } = this.parts;
    if (layer.sizeBytes === 0) return undefined;
    const key = `${++store.head.sequence}`;
    store.inherited.put(key, layer, heirs);
    return key;
  }

  /** `input` has been checked against the limits. A run whose code has gone since it was promised is blocked. */
  create(origin: Origin, chosenId: string | undefined, input: Layer): string {
    const { store, registry, environment, runs, states, supervisor, transitions, commits, events, taps } =
      this.parts;
    const { workflow, version, literals, refusal } = origin;
    const program = refusal ? undefined : registry.get(workflow, version);
    const stored = program ? undefined : store.plans.get(workflow, version);
    const steps = refusal ? undefined : (program?.plan ?? stored)?.steps;
    const first = origin.fork ? steps?.find(({ name }) => name === origin.fork?.step) : steps?.[0];
    const edition = registry.editionOf(workflow, version) ?? stored?.edition ?? 0;
    // Not the id: were this run pruned, another could be dispatched under that.
    const nonce = environment.newId();
    const owner = store.runs.reserve(chosenId ?? nonce);
    // The very string that its waiters have, which compares at once.
    const id = owner.name;
    const record = newRecord(
      origin,
      { id, nonce, sequence: ++store.head.sequence, edition },
      first,
      this.parts.scheduler.now,
    );
    const run = new Run(owner, record, program, (program ?? refusal) && registry.revision, undefined);

    // Nobody can be waiting for an id that has only just been made up.
    if (chosenId === undefined || origin.parentId !== undefined) owner.dependents ??= NO_LINKS;
    runs.add(run);

    if (record.parentId !== undefined) store.children.add(record.parentId, record);
    const { inherited } = record;
    const shared =
      inherited === undefined
        ? EMPTY_LAYER
        : runs.damaged.unlessMet(() => store.inherited.get(inherited, id));
    if (shared) {
      states.apply(run, input, NO_LIMITS);
      states.noteCodecs(run, shared);
    } else {
      // It is made all the same, and fails when it reads its state, so that its parent hears of the damage.
      record.recent = input;
    }
    if (origin.keepsInput) record.inputDigest = store.states.pin(record).chunks;
    if (chosenId !== undefined && origin.parentId === undefined && !runs.expected.isEmpty)
      runs.expected.arrived(id, store.states.ownerOfId(record));
    if (first)
      store.history.begin(
        record,
        originalName(record.aliases, first.name),
        record.sequence,
        record.createdAt,
      );
    if (record.hasLiterals) {
      store.literals.put(id, literals);
      for (const named of allIds(literals)) store.references.add(named, id);
    }
    if (origin.deadlineMs !== undefined) commits.hurry();
    events.record(run, 'started');
    for (const tap of taps.all) tap.started?.(run);
    if (refusal) this.#fail(run, refusal);
    else if (first || !program) transitions.advance(run);
    else {
      // With no steps, starting the machine finishes it.
      supervisor.start(run, program.machine);
      transitions.follow(run);
    }
    return id;
  }

  /** Its own workflow may be unknown, but any machine fails in the same way. */
  #fail(run: Run, error: RunError): void {
    const steps = [{ kind: 'start', name: '' } as const];
    this.#standIn ??= createWorkflowMachine({
      name: 'refused',
      version: 1,
      steps,
      compensateOnFailure: false,
      hasOnCancel: false,
    });
    this.parts.supervisor.start(run, this.#standIn);
    this.parts.transitions.failStep(run, error);
  }
}

function newRecord(
  origin: Origin,
  { id, nonce, sequence, edition }: Pick<RunRecord, 'id' | 'nonce' | 'sequence' | 'edition'>,
  first: StepPlan | undefined,
  createdAt: number,
): RunRecord {
  const { workflow, version, deadlineMs, parentId, fork } = origin;
  const record = new RunRecord({ id, nonce, workflow, version, sequence, createdAt });
  if (first) {
    record.step = first.name;
    record.kind = first.kind;
    record.phase = STEP_CHARTS[first.kind].initial;
    record.stepHasUndo = first.kind !== 'script' && 'isCompensable' in first && first.isCompensable;
  }
  if (deadlineMs !== undefined)
    record.context = { ...FRESH_CONTEXT, deadlineAt: timeAfter(createdAt, deadlineMs) };
  record.parentId = parentId;
  record.inherited = origin.inherited;
  record.hasLiterals = origin.literals.size > 0;
  record.priority = origin.priority;
  record.trace = origin.trace;
  record.edition = edition;
  record.aliases = fork?.aliases;
  record.tags = origin.tags;
  record.forkedFrom = fork?.of;
  record.cancelsWithParent = origin.cancelsWithParent ?? false;
  record.inputDigest = parentId === undefined ? origin.inputDigest : CHILD_DIGEST;
  return record;
}
