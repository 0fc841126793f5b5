// Prints the closing line of .ci/run and sets its exit code.
// Arguments: vitest's JSON report, then the names of the checks that failed. The options are further reports.
import { existsSync, readFileSync } from 'node:fs';
import { parseArgs } from 'node:util';

const { values, positionals } = parseArgs({
  options: { restate: { type: 'string' }, projects: { type: 'string' }, firefox: { type: 'string' } },
  allowPositionals: true,
});
const [reportPath, ...failedChecks] = positionals;
const read = (path) => (path && existsSync(path) ? JSON.parse(readFileSync(path, 'utf8')) : {});
const reports = Object.fromEntries(
  Object.entries({ test: reportPath, ...values }).map(([check, path]) => [check, read(path)]),
);
const total = (count) => Object.values(reports).reduce((sum, report) => sum + (report[count] ?? 0), 0);
const passed = total('numPassedTests');
const pending = total('numPendingTests');

// A check that fails with no failed test to show for it, such as lint or a file that cannot load, counts once.
const uncounted = failedChecks.filter((check) => !reports[check]?.numFailedTests);
const failed = total('numFailedTests') + uncounted.length;
const skipped = pending > 0 ? `, ${pending} skipped` : '';

if (failedChecks.length > 0) console.log(`Failed checks: ${failedChecks.join(', ')}`);
console.log(`${passed} passed, ${failed} failed${skipped}`);
process.exitCode = failed > 0 || passed === 0 ? 1 : 0;
