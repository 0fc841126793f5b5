import { type Scenario, SIGNALS } from './scenario.js';

/** `note` is told of each call of a handler, and gives how many there have been under that key. */
export function workflowsOf({ flows }: Scenario, workflow, note: (what: string, context) => number) {
  const built = [];
  // Async, since a handler that returns at once may decide an `any` before its rivals have begun.
  const work = async (name: string, failures: number, context) => {
    if (note(name, context) <= failures) throw new Error(`${name} failed`);
    return `${name} on attempt ${context.attempt}`;
  };
  const undoOf = ({ name, hasUndo }) =>
    hasUndo ? { compensate: (_, context) => void note(`undo ${name}`, context) } : {};

  function call(run, { peers }, one) {
    const { name, options } = one;
    switch (one.kind) {
      case 'step':
        return run.step(name, (context) => work(name, one.failures, context), undoOf(one));
      case 'delay':
        return run.delay(name, one.ms);
      case 'signal':
        return run.waitForSignal(one.signal, options);
      case 'gate':
        return run[`waitFor${one.gate}`](name, { ...options, prompt: name });
      case 'wait':
        return run.waitForWorkflows(name, peers, options);
      case 'child':
        return run.runWorkflow(name, built[one.child], { peers, lag: 0 }, options);
      default: {
        const inputs = one.lags.map((lag) => ({ peers, lag }));
        return run
          .startWorkflows(name, built[one.child], inputs, { cancelWithParent: one.cancelWithParent })
          .then((ids) => run.waitForWorkflows(`${name}.wait`, ids, options));
      }
    }
  }

  async function script({ name, groups }, state, run) {
    const outcomes = [];
    for (const { join, calls } of groups) {
      const outcome = await Promise[join](calls.map((one) => call(run, state, one)));
      outcomes.push(
        join === 'allSettled' ? outcome.map(({ value, reason }) => reason?.code ?? value) : outcome,
      );
    }
    return { [name]: outcomes };
  }

  function add(flow, step) {
    const { name, failures } = step;
    const options = { name, resultKey: name, ...step.options };
    switch (step.kind) {
      case 'step':
        return flow.step(
          name,
          async (_, context) => ({ [name]: await work(name, failures, context) }),
          undoOf(step),
        );
      case 'delay':
        return flow.delay(step.ms, { name });
      case 'signal':
        return flow.waitForSignal(step.signal, options);
      case 'signals':
        return flow.waitForSignals(SIGNALS, options);
      case 'gate':
        return flow[`waitFor${step.gate}`]({ ...options, prompt: name });
      case 'wait':
        return flow.waitForWorkflows('peers', options);
      case 'child':
        return flow.runWorkflow(built[step.child], { ...options, input: ({ peers }) => ({ peers, lag: 0 }) });
      case 'children':
        return flow
          .step(`${name}.list`, ({ peers }) => ({ inputs: step.lags.map((lag) => ({ peers, lag })) }))
          .startWorkflows('inputs', built[step.child], {
            name: `${name}.start`,
            groupKey: name,
            input: (input) => input,
            inheritState: false,
            cancelWithParent: step.cancelWithParent,
          })
          .waitForWorkflowGroup(name, options);
      case 'forEach':
        return flow.forEach(
          'items',
          (item, _, context) => work(`${name}.${item}`, failures[item], context),
          options,
        );
      case 'parallel': {
        const branch = (count, index) => [
          `b${index}`,
          async (_, context) => ({ [`${name}.${index}`]: await work(`${name}.${index}`, count, context) }),
        ];
        return flow.parallel(Object.fromEntries(failures.map(branch)), { name });
      }
      default:
        return flow.script(name, (state, run) => script(step, state, run), { children: [...built] });
    }
  }

  for (const { name, options, steps, passes } of flows) {
    // Siblings lag by different times, so that they do not race.
    const start = workflow(name, options)
      .delay(({ lag }) => lag, { name: 'lag' })
      .step('begin', ({ pass = 0 }) => ({ pass: pass + 1, items: [0, 1, 2] }));
    const flow = steps.reduce(add, start);
    built.push(passes > 1 ? flow.repeatUntil('begin', ({ pass }) => pass >= passes) : flow);
  }
  return built;
}
