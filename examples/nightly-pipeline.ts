// A nightly pipeline: a schedule loads one partition a day, a backfill loads the days before it existed, and one
// partition is corrected with all that was built on it. Running it again repeats nothing. STORE (snapshots/local)
// configures it.
//
//   node --import tsx examples/nightly-pipeline.ts
import { openEngine, type ScheduleOptions, workflow } from 'waitstate';

// Stands for a shop's exports. That of March 3 is in cents, by mistake.
const exportedSales: Record<string, number> = {
  '2025-03-02': 1200,
  '2025-03-03': 134_000,
  '2025-03-04': 990,
};
const days = Object.keys(exportedSales);

const load = workflow<{ day: string }>('load')
  .step('read', ({ day }) => {
    console.log(`Reading ${day}`);
    return { exported: exportedSales[day] ?? 0 };
  })
  .step('convert', ({ exported }) => ({ sales: Math.round(exported) }));
const loadId = (day: string) => load.id(`load-${day}`);

const total = workflow<{ days: string[] }>('total')
  .waitForWorkflows(({ days }) => days.map(loadId), { resultKey: '_loads', ifMissing: 'wait', timeout: '4h' })
  .step('sum', ({ _loads }) => ({ sales: Object.values(_loads).reduce((sum, { sales }) => sum + sales, 0) }));
const totalId = total.id('total');

const report = workflow('report')
  .waitForWorkflow(() => totalId)
  .step('write', ({ sales }) => ({ text: `Sales: ${sales}` }));

const nightly = {
  workflow: load,
  cron: '0 2 * * *',
  timeZone: 'Europe/Berlin',
  input: ({ date }) => ({ day: date }),
  id: ({ date }) => loadId(date),
} satisfies ScheduleOptions<typeof load>;

// A service would stay open, and load each night's partition at 02:00.
await using engine = await openEngine({
  path: process.env.STORE ?? 'snapshots/local',
  workflows: [total, report],
  schedules: { nightly },
});

// The last stage goes first here, to show that order is free.
const [reportId] = await engine.dispatchMany([
  { workflow: report, id: 'report' },
  { workflow: total, id: totalId, input: { days } },
]);
await engine.backfill('nightly', { from: '2025-03-02', to: '2025-03-05' });

console.log((await engine.result(reportId)).text);

// The partition of March 3 has spoiled the total, and the report with it. The other days are not read again.
exportedSales['2025-03-03'] = 1340;
const correction = { from: 'read', dependents: true, idempotencyKey: 'cents' };
const { ids } = await engine.rerun(loadId('2025-03-03'), correction);
if (ids.length > 0)
  console.log(`${(await engine.result(reportId)).text}, after a rerun of ${ids.join(', ')}`);
