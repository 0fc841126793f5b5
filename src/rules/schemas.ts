import type { StandardSchemaV1 } from '@standard-schema/spec';
import { escapeControls } from '../contract/text.js';
import type { Schema } from '../definition/definition.js';
import { StepFailure } from './failure.js';
import { isolated } from './isolation.js';
import { clip, describeThrown } from './thrown.js';

const MAX_ISSUES = 5;
const MAX_ISSUE_LENGTH = 300;

/**
 * Runs a schema over a value that it may keep or change, and gives its output to `take`. Throws or rejects
 * with a `StepFailure`. Gives a promise only if the schema does.
 */
export function checkAgainst<Result>(
  schema: Schema,
  what: string,
  value: () => unknown,
  take: (output: unknown) => Result,
): Result | Promise<Result> {
  const threw = (thrown: unknown): never => {
    const { message } = describeThrown(thrown);
    throw new StepFailure('invalid_input', `the schema threw while checking ${what}: ${message}`);
  };
  const finish = (result: StandardSchemaV1.Result<unknown>): Result => {
    let problem: string | undefined;
    let output: unknown;
    try {
      if (result.issues) problem = describeIssues(result.issues);
      else output = result.value;
    } catch (thrown) {
      threw(thrown);
    }
    if (problem === undefined) return take(output);
    throw new StepFailure('invalid_input', `${what} does not fit its schema: ${problem}`);
  };
  let result: ReturnType<Schema['~standard']['validate']>;
  try {
    result = isolated(() => schema['~standard'].validate(value()));
    if (isThenable(result)) return Promise.resolve(result).then(finish, threw);
  } catch (thrown) {
    return threw(thrown);
  }
  return finish(result);
}

function isThenable(result: unknown): result is PromiseLike<unknown> {
  return typeof (result as PromiseLike<unknown> | undefined)?.then === 'function';
}

function describeIssues(issues: readonly StandardSchemaV1.Issue[]): string {
  const shown = issues.slice(0, MAX_ISSUES).map(({ path = [], message }) => {
    const where = path
      .map((segment) => String(typeof segment === 'object' ? segment.key : segment))
      .join('.');
    return escapeControls(clip(where === '' ? message : `${where}: ${message}`, MAX_ISSUE_LENGTH));
  });
  if (issues.length > MAX_ISSUES) shown.push(`and ${issues.length - MAX_ISSUES} more`);
  return shown.join('; ');
}
