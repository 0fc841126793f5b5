// Compares every tick of a year, in every zone that Node knows, with the oracle. The year is the argument.
import { tickAfter } from '../../src/rules/schedules/calendar.js';
import { loadCron } from '../../src/rules/schedules/cron.js';
import { dayOfTick } from '../../src/rules/schedules/days.js';
import { DAILY, FREQUENT, ticksOf, WallClock } from '../schedules/oracle.js';

const year = Number(process.argv[2] ?? new Date().getUTCFullYear());
const [from, until] = [Date.UTC(year, 0), Date.UTC(year + 1, 0)];
const zones = Intl.supportedValuesOf('timeZone');
let [checked, wrong] = [0, 0];

await loadCron();
for (const timeZone of zones) {
  const shown = new WallClock(timeZone).watch(from, until);
  for (const pattern of [...DAILY, ...FREQUENT]) {
    const timing = { cron: pattern.cron, timeZone };
    let previous = from;
    for (const [at, local] of ticksOf(pattern, from, shown)) {
      const day = new Date(local).toISOString().slice(0, 10);
      if (tickAfter(timing, previous) !== at || dayOfTick(timing, at) !== day) {
        console.log(`Wrong: ${pattern.cron} in ${timeZone} at ${new Date(at).toISOString()}`);
        wrong++;
      }
      previous = at;
      checked++;
    }
  }
}
console.log(`${checked} ticks of ${year} in ${zones.length} zones, ${wrong} wrong.`);
process.exitCode = wrong === 0 ? 0 : 1;
