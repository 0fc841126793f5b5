import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { workflow } from 'waitstate';
import { readStore } from '../../src/connect/reader.js';
import { launch } from '../crash/processes.js';
import { tempDirectory } from '../support/stores.js';
import { eventually } from '../support/until.js';
import { inboxOf, site, testConnection } from './support.js';

function peers() {
  const directory = tempDirectory();
  const [path, log] = [join(directory, 'store'), join(directory, 'published.log')];
  const run = (role: string) => launch('../connect/peer.ts', { role, path, log });
  async function start(role: string) {
    const { child, exited, kill } = run(role);
    const answers = [];
    const answer = () => new Promise((resolve) => answers.push(resolve));
    child.on('message', ({ number, ...outcome }) => answers[number](outcome));
    await Promise.race([answer(), exited.then(({ output }) => Promise.reject(new Error(output)))]);
    const call = (call: string, ...args: unknown[]) => {
      child.send({ number: answers.length, call, args }, () => {});
      return answer();
    };
    return { call, kill, child };
  }
  return { path, log, run, start };
}

/** The data of the signals that a run holds, oldest first. */
const mailOf = (connection, id: string) =>
  readStore(connection, ({ store: { mailboxes }, peek }) => {
    const run = peek(id);
    return Array.from(mailboxes.of(run), ({ number }) => mailboxes.dataOf(run, number));
  });

const upTo = (length: number) => Array.from({ length }, (_, index) => index);

test('owners killed in a stream of commands lose none, double none, and keep their order', async () => {
  const { path, start } = peers();
  let owner = await start('owner');
  const connection = await testConnection(path);
  const id = await connection.dispatch('mailbox');
  let sent = 0;
  for (const killAt of [1, 7, 30]) {
    const last = sent + killAt;
    const stream = async () => {
      while (sent < last + 40) {
        const number = sent++;
        await connection.signal(id, 'note', number);
        if (number === last) owner.child.kill('SIGKILL');
      }
    };
    await Promise.all(upTo(8).map(stream));
    await owner.kill();
    owner = await start('owner');
  }
  await connection.signal(id, 'note', sent++);
  expect(mailOf(connection, id)).toEqual(upTo(sent));
});

test('a command that waits for a stalled owner resolves when it dies, and the next applies it', async () => {
  const { path, start } = peers();
  const owner = await start('owner');
  const connection = await testConnection(path);
  const id = await connection.dispatch('mailbox');
  // Stopped between commits, so that it does not hold the writer's lock.
  await owner.call('snapshot');
  owner.child.kill('SIGSTOP');
  let isSettled = false;
  const sent = connection.signal(id, 'note', 1).finally(() => (isSettled = true));
  await eventually(() => expect(inboxOf(connection).requests).toBe(1));
  expect(isSettled).toBe(false);
  await owner.kill();
  await sent;
  await (await start('owner')).call('snapshot');
  expect(mailOf(connection, id)).toEqual([1]);
});

test('a killed client leaves a gapless run of its commands, with all that it was told of', async () => {
  const { path, start } = peers();
  await start('owner');
  const connection = await testConnection(path);
  for (const killAt of [0, 25]) {
    const id = await connection.dispatch('mailbox');
    const client = await start('client');
    let [sent, acknowledged] = [0, 0];
    await new Promise((killed) => {
      const send = (): void => {
        const number = sent++;
        client.call('signal', id, 'note', number).then(() => {
          acknowledged = Math.max(acknowledged, number + 1);
          if (number === killAt) killed(client.kill());
          else send();
        });
      };
      upTo(8).forEach(send);
    });
    // A commit that the kill cut short in its last moment shows only once the next writer has come.
    await connection.dispatch('mailbox');
    await connection.signal(id, 'note', 'end');
    const mail = mailOf(connection, id);
    expect(mail).toEqual([...upTo(mail.length - 1), 'end']);
    expect(mail.length).toBeGreaterThan(acknowledged);
  }
});

test('of two approvals at once from two processes, one runs the next step and one is told', async () => {
  const { log, start } = peers();
  const owner = await start('owner');
  const clients = await Promise.all([start('client'), start('client')]);
  const ids = upTo(10).map(String);
  for (const id of ids) {
    await owner.call('dispatch', 'review', {}, { id });
    const outcomes = await Promise.all(clients.map(({ call }, by) => call('approve', id, by)));
    expect(outcomes.map(({ code }) => code).sort()).toEqual(['not_waiting', undefined]);
    const approval = outcomes.findIndex(({ code }) => code === undefined);
    expect(await clients[0].call('result', id)).toEqual({ value: { approval } });
  }
  expect(readFileSync(log, 'utf8').trim().split('\n')).toEqual(ids);
});

test('a connection keeps its process alive only while it waits', async () => {
  const { log, run, start } = peers();
  await start('owner');
  expect(await run('idler').exited).toEqual({ code: 0, signal: null, output: '' });
  expect(readFileSync(log, 'utf8').trim().split('\n')).toHaveLength(1);
});

test('a client killed inside its write holds up neither the owner nor other clients', async () => {
  const { connection, engine, path } = await site(workflow('echo'));
  expect(await launch('../connect/dying-writer.ts', { path }).exited).toMatchObject({ signal: 'SIGKILL' });
  await engine.dispatch('echo');
  await connection.dispatch('echo');
  expect((await connection.stats()).runs.completed).toBe(2);
  expect(inboxOf(connection)).toEqual({ requests: 0, replies: 0 });
});
