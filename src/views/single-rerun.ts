import type { ErrorCode } from '../contract/errors.js';
import type { RerunResult } from '../contract/rerun.js';
import type { RerunCommand } from '../rules/commands.js';
import { unlessDamaged } from '../rules/refusals.js';
import type { Work } from '../rules/work.js';
import { instantly } from '../rules/work.js';
import { surveyReruns } from './bulk/reruns.js';
import { Survey } from './bulk/survey.js';
import type { RunSource } from './source.js';
import { type Code, planRerun, type WayBack } from './way-back.js';

/** `spared` are the dependents that stay as they are, because an ancestor goes back and starts others in their place. */
export function* planSingleRerun(
  source: RunSource,
  code: Code,
  command: RerunCommand,
): Work<{ way: WayBack; ids: string[]; spared: string[] }> {
  const { way, ids } = yield* planRerun(source, code, command);
  if (!(yield* hasChildAmong(source, ids.slice(1)))) return { way, ids, spared: [] };
  const survey = new Survey(source, { code, checkCommand: () => instantly(() => {}) }, new Set([command.id]));
  const { spared = new Set() } = yield* surveyReruns(survey, command, command.id);
  return { way, ids: ids.filter((id) => !spared.has(id)), spared: [...spared] };
}

function* hasChildAmong(source: RunSource, ids: readonly string[]): Work<boolean> {
  for (const id of ids) {
    if (source.peek(id)?.parentId !== undefined) return true;
    yield;
  }
  return false;
}

/** What has come of the plan, once the dependents have had their turn. The named run's timeline lists those left out. */
export function* rerunResultOf(source: RunSource, planned: RerunResult): Work<RerunResult> {
  const [named] = planned.ids;
  const run = named === undefined ? undefined : unlessDamaged(() => source.peek(named));
  const entries = (run && unlessDamaged(() => source.store.timelines.readAll(run))) ?? [];
  const refusals = entries
    .slice(entries.findLastIndex(([type]) => type === 'retried') + 1)
    .flatMap(([type, , , , error]) =>
      type === 'refused' && error?.id !== undefined ? [{ id: error.id, code: error.code as ErrorCode }] : [],
    );
  if (refusals.length === 0) return planned;
  const tick = run?.sentBack?.[0] ?? 0;
  const ids: string[] = [];
  for (const id of planned.ids)
    yield void ((unlessDamaged(() => source.peek(id))?.sentBack?.[0] ?? 0) >= tick && ids.push(id));
  return { ids, refusals };
}
