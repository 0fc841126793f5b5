import { forwardTo, type Host } from '../conformance/host.js';
import { site } from './support.js';

const restate: Host = {
  name: 'Restate',
  lacks: ['call order', 'deadlock detection', 'dependents', 'immediate aborts', 'streams', 'tags'],
  async open({ workflows }) {
    const { client, serve } = site();
    const worker = await serve(workflows);
    return {
      ...forwardTo(() => client),
      ...Object.fromEntries(
        ['compensate', 'rerun', 'fork', 'history'].map((call) => [call, client[call].bind(client)]),
      ),
      // The embedded engine registers what it is asked to dispatch. Here that is the worker's job.
      async dispatch(workflow, ...rest) {
        // Not awaited first: the tests change an input as soon as the call has been made.
        const registered = workflow?.machine && worker.register(workflow);
        return (await Promise.all([registered, client.dispatch(workflow, ...rest)]))[1];
      },
      restart: () => worker.restart(),
      close: worker.retire,
    };
  },
};

export const hosts = [restate];
