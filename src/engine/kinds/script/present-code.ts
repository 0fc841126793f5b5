import { tooManyCrashes } from '../../../rules/crashes.js';
import type { Program } from '../../../rules/registry.js';
import { callKey, type OpenCall } from '../../../rules/script/calls.js';
import type { Call } from '../../../rules/script/made-call.js';
import type { Work } from '../../../rules/work.js';
import { SCHEMA_PATIENCE_MS } from '../../commands/checked.js';
import type { Run } from '../../runs/run.js';
import { DryReplay } from './dry-replay.js';
import { Ledger } from './ledger.js';
import { LiveScript } from './live-script.js';
import type { ScriptParts } from './parts.js';
import { roomForReplay } from './room.js';

/** The runs whose replays with each program are being counted, so that several at once count as one. */
const counted = new WeakMap<Program, Set<string>>();

/** Whether the run is in a script that has yet to be replayed with the code that is here. */
export function mayHaveChanged(
  { registry, environment }: Pick<ScriptParts, 'registry' | 'environment'>,
  run: Run,
): boolean {
  const { record, program } = run;
  if (record.kind !== 'script' || record.script?.visit === undefined || program === undefined) return false;
  return liveScriptOf(run) === undefined && record.script.mark !== registry.markOf(program, environment);
}

/** An open call as the present code makes it, if that may have a schema. For a script on disk it takes a replay. */
export function codeOfOpenCall(
  parts: ScriptParts,
  run: Run,
  open: OpenCall,
): Call | undefined | Promise<Call | undefined> {
  const key = callKey(open);
  const live = liveScriptOf(run);
  if (live) return live.replay.unsaved.get(key) ?? (live.hasSteps ? whenMade(parts, live, key) : undefined);
  if (!open.hasSchema && !mayHaveChanged(parts, run)) return undefined;
  return new Promise((resolve) =>
    parts.scheduler.followUp(function* () {
      resolve(yield* parts.runs.damaged.unlessMetIn(replayInTurn(parts, run, key)));
    }),
  );
}

function liveScriptOf({ resident, program }: Run): LiveScript | undefined {
  return resident instanceof LiveScript && resident.program === program ? resident : undefined;
}

/** A deploy has put steps ahead of the call. */
function whenMade({ scheduler }: ScriptParts, live: LiveScript, key: string): Promise<Call | undefined> {
  return new Promise((resolve) => {
    const cancel = scheduler.alarms.afterRealTime(SCHEMA_PATIENCE_MS, () => resolve(undefined));
    const look = (): void => {
      const call = live.replay.unsaved.get(key);
      if (!call && live.hasSteps && live.run.resident === live) live.whenAtRest(look);
      else {
        cancel();
        resolve(call);
      }
    };
    look();
  });
}

function* replayInTurn(parts: ScriptParts, run: Run, key: string): Work<Call | undefined> {
  const leave = yield* roomForReplay(parts, run, run.record.script?.from ?? 0);
  try {
    return yield* replayTo(parts, run.record.id, key);
  } finally {
    leave();
  }
}

function* replayTo(parts: ScriptParts, id: string, key: string): Work<Call | undefined> {
  const run = parts.runs.load(id);
  const step = run?.program?.steps.get(run.record.step as string);
  if (!run?.program || run.record.kind !== 'script' || step?.kind !== 'script') return undefined;
  const { record, program } = run;
  const dry = new DryReplay(parts, { id, program, step, state: parts.states.of(run) });
  const open = new Ledger(parts, run).open.all();
  function* replay(): Work {
    yield* dry.replay.start(record, open);
    yield* dry.goOn(() => dry.replay.unsaved.has(key));
    dry.replay.execution.stop();
  }
  yield* mayHaveChanged(parts, run) ? counting(parts, run, program, replay()) : replay();
  return dry.replay.unsaved.get(key);
}

/** Code that has yet to come to rest here may kill the process, and the next engine may get the same command. */
function* counting(parts: ScriptParts, run: Run, program: Program, replay: Work): Work {
  const { runs, commits, transitions, maxRecoveries } = parts;
  const { id, workflow, step } = run.record;
  const { progress } = new Ledger(parts, run);
  const ids = counted.get(program) ?? new Set();
  if (ids.has(id) || run.isHeld) return yield* replay;
  if (progress.replays >= Math.max(1, maxRecoveries))
    return transitions.failStep(run, tooManyCrashes(progress.replays).at(workflow, step as string));
  counted.set(program, ids.add(id));
  progress.replays++;
  commits.markDirty(run);
  try {
    yield (resume) => commits.whenSaved(resume);
    yield* replay;
  } finally {
    ids.delete(id);
    const present = runs.load(id);
    if (present?.record.script) present.record.script.replays = 0;
    if (present) commits.markDirty(present);
  }
}
