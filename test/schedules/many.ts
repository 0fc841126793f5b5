// Opens an engine with many schedules, no two alike, and prints how many it lists.
import { openEngine, workflow } from '../../src/index.js';

const [path, count] = process.argv.slice(2);
const report = workflow('report');
const schedules = Array.from({ length: Number(count) }, (_, index) => {
  const cron = `${index % 60} ${Math.floor(index / 60) % 60} ${Math.floor(index / 3600) % 24} 29 2 *`;
  return [`tenant-${index}`, { workflow: report, cron, timeZone: 'Europe/Berlin' }];
});
const engine = await openEngine({ path, schedules: Object.fromEntries(schedules) });
console.log((await engine.schedules()).length);
await engine.close();
