import { render, type VNode } from 'preact';
import { useRef } from 'preact/hooks';
import type { Overview } from '../wire.js';
import { type Fields, queryOf, useAddress } from './address.js';
import { applyTheme, Banner, Header } from './frame.js';
import { useLive } from './live.js';
import { QueuesPage } from './queues.js';
import { RunPage } from './run.js';
import { RunsPage } from './runs.js';
import { SchedulesPage } from './schedules.js';
import { ignoreRepeats, Notice } from './sending.js';
import { takeToken } from './server.js';

function App(): VNode {
  const address = useAddress();
  const { data, refusal } = useLive<Overview>('overview', { isUrgent: true });
  // The runs of a store that has gone are not out of date: they do not exist.
  const overview = refusal?.code.startsWith('store_') ? undefined : data;
  const view = address.run
    ? 'run'
    : address.view === 'queues' || address.view === 'schedules'
      ? address.view
      : 'runs';
  const lastList = useRef('?');
  if (view === 'runs') lastList.current = queryOf(address);
  return (
    <>
      <Header
        path={data?.path}
        hasEngine={refusal ? undefined : data?.hasEngine}
        view={view}
        lastList={lastList.current}
      />
      <Banner overview={overview} refusal={refusal} />
      {overview && pageOf(view, address, overview)}
      <Notice view={address.run ?? view} />
    </>
  );
}

function pageOf(view: string, address: Fields, overview: Overview): VNode {
  if (address.run) return <RunPage key={address.run} id={address.run} overview={overview} />;
  if (view === 'queues') return <QueuesPage overview={overview} address={address} />;
  return view === 'schedules' ? <SchedulesPage /> : <RunsPage overview={overview} address={address} />;
}

takeToken();
applyTheme();
ignoreRepeats();
render(<App />, document.body);
