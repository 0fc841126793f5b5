import { SpanStatusCode } from '@opentelemetry/api';
import { expect, test } from 'vitest';
import { workflow } from 'waitstate';
import { idOf, parentOf, traced } from './support.js';

const child = workflow('child').delay('1h');

test.each([0, 1000])(
  "a script's steps, waits, children and undos are traced once, with a working set of %i",
  async (workingSet) => {
    const { engine, all, one, unended, tracerProvider } = await traced({ workingSet });
    const scripted = workflow('scripted').script(
      'think',
      async (_, run) => {
        await run.step(
          'model',
          ({ attempt }) => {
            if (attempt === 1) throw new Error('Busy.');
            tracerProvider.getTracer('app').startSpan('request').end();
          },
          { backoff: '1s', compensate: () => {} },
        );
        await run.runWorkflow('helper', child, {});
        await run.waitForApproval('spend');
        await run.waitForSignal('never');
      },
      { children: [child] },
    );
    const id = await engine.dispatch(scripted);
    await engine.advance('2h');
    expect(unended.size).toBe(0);
    await engine.approve(id);
    await engine.runUntilIdle();
    await engine.cancel(id);
    await engine.runUntilIdle();

    const [failed, succeeded, ...repeats] = all('step model');
    expect(repeats).toEqual([]);
    expect(failed.status.code).toBe(SpanStatusCode.ERROR);
    expect(succeeded.attributes).toMatchObject({
      'waitstate.step.name': 'think',
      'waitstate.step.call': 'model',
      'waitstate.step.attempt': 2,
    });
    expect(parentOf(one('request'))).toBe(idOf(succeeded));
    expect(one('undo model').attributes['waitstate.step.call']).toBe('model');

    const [forChild, forAnswer] = all('wait think');
    expect(all('wait think').map(({ attributes }) => attributes['waitstate.wait.calls'])).toEqual([
      ['helper'],
      ['spend'],
      // A cancel drops the open calls first, as it does a declared wait's links.
      undefined,
    ]);
    expect([forChild.duration[0], forAnswer.duration[0]]).toEqual([3600, 3599]);
    expect(forChild.links.map(({ context }) => context.spanId)).toEqual([idOf(all('run child')[0])]);
    expect(
      all('run scripted')
        .map(({ attributes }) => attributes['waitstate.run.status'])
        .slice(-4),
    ).toEqual(['waiting_for_workflows', 'waiting_for_signal', 'waiting_for_signal', 'cancelled']);
    expect(new Set(all().map((span) => span.spanContext().traceId)).size).toBe(1);
    expect(unended.size).toBe(0);
  },
);
