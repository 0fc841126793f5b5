import type { scriptChart } from '../../../../machines/steps/script.js';
import { cannotBeMet } from '../../../../machines/tally.js';
import type { ScriptStep } from '../../../definition/definition.js';
import { asWork } from '../../../rules/work.js';
import { isSettled, type Kind, type PhaseOf } from '../kind.js';
import { recountWait } from '../wait.js';
import { Ledger } from './ledger.js';
import type { ScriptParts } from './parts.js';
import { ScriptVisits } from './visits.js';

export function scriptKind(parts: ScriptParts): Kind<ScriptStep, PhaseOf<typeof scriptChart>> {
  const { store, supervisor, transitions, executor } = parts;
  const visits = new ScriptVisits(parts);
  return {
    phases: { running: (visit) => visits.goOn(visit), waiting: undefined },

    hear(run, notice) {
      const ledger = new Ledger(parts, run);
      // A link outlasts its wait, and news that no open call wants is no change to the run.
      const [wanting] = ledger.open.waitsFor(notice.id);
      if (wanting === undefined) return;
      if (ledger.open.hear(notice) && run.record.phase === 'waiting') {
        supervisor.deliver(run, notice.outcome);
        transitions.follow(run);
      }
      ledger.goOn();
    },

    timerFired(run, at) {
      const ledger = new Ledger(parts, run);
      ledger.open.expire(at);
      ledger.goOn({ isDue: true });
    },

    deadlocked(run, cycle) {
      const ledger = new Ledger(parts, run);
      const call = [...ledger.open.waitsFor(cycle[1] ?? run.record.id)].findLast(
        ({ isDormant }) => !isDormant,
      );
      if (call) ledger.open.decide(call, 'deadlocked', cycle);
      ledger.goOn();
    },

    *recount({ run }) {
      if (run.record.script === undefined) return { type: 'call.decided' };
      const { open, progress } = new Ledger(parts, run);
      for (const call of open.all()) {
        const isUnmet = call.decision?.as === 'unmet';
        if ((call.decision && !isUnmet) || !call.runs?.tally) continue;
        const tally = yield* asWork(recountWait(parts, store.waits.require(run.record, call.runs.number)));
        if (isUnmet && cannotBeMet(tally)) continue;
        // The runs at fault were retried while it could not hear, and the script has yet to be told of them.
        if (isUnmet) open.undecide(call);
        Object.assign(call.runs, { tally, seenOrder: store.head.order });
        open.judge(call);
      }
      Object.assign(progress, { isBusy: true, conflict: undefined });
      return { type: 'call.decided' };
    },

    abandon(run, cause) {
      if (run.record.script?.visit === undefined) return;
      const ledger = new Ledger(parts, run);
      executor.withdraw(run);
      ledger.saveRunning();
      // A failure leaves the steps that a crash cut short in their rows, which `compensate` or `retry` then finds.
      if (!isSettled(run, cause))
        ledger.leaveSteps({ onlyRunning: cause === 'failure' && run.record.error?.code !== 'crash_loop' });
      for (const call of ledger.open.all())
        if (cause === 'failure' || (cause === 'cancel' && call.hasUndo)) ledger.leaveChild(call);
    },

    cancel(run) {
      if (run.record.script === undefined) return [];
      executor.withdraw(run);
      const ledger = new Ledger(parts, run);
      const children = ledger.open
        .all()
        .filter(({ method }) => method === 'runWorkflow')
        .flatMap((call) => store.waits.ofCall(run.record, call)?.ids ?? []);
      // The steps that have begun are settled before anything is undone.
      ledger.cutShort(({ step }) => run.program !== undefined && step?.mayHaveActed === true);
      return children;
    },

    retry(run) {
      const { script } = run.record;
      if (script?.visit === undefined) return;
      // At once, or a gate could take an answer before the replay closes it. Waits keep their runs from pruning until then.
      const ledger = new Ledger(parts, run);
      ledger.leaveSteps({ onlyRunning: false });
      ledger.cutShort(({ runs }) => runs !== undefined);
      Object.assign(script, { blamed: script.blamed ?? [], isBusy: true });
    },
  };
}
