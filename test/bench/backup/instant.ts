// From a request to a guest that answers: a normal start of a restored instance, and an instant restore of the same backup.
import { connect } from 'node:net';
import type { Client } from '#libs/client';
import { type CreateInstanceRequest, routes } from '#libs/contract';
import { timedMs } from '../disks/jobs';
import { seconds } from '../report';
import { until } from '../until';
import { act, backUp, DEBIAN, jobDone, ratio, reaches, restoreMs, TINY, uploadDebian, withRoomyCluster } from './steps';

type Answers = (client: Client, ref: string) => Promise<unknown>;

const agentAnswers: Answers = (client, ref) => client.call(routes.exec, { ref, body: { command: ['true'] } });

/** A forward takes a connection long before its guest does. */
const greets = (port: number): Promise<boolean> =>
  new Promise((resolve) => {
    const socket = connect(port, '127.0.0.1').setTimeout(1000, () => socket.destroy());
    socket.once('data', () => resolve(true)).once('data', () => socket.destroy());
    socket.on('error', () => undefined).on('close', () => resolve(false));
  });

const sshAnswers: Answers = (client, ref) =>
  until('sshd to answer', async () => {
    const [forward] = (await client.call(routes.getInstance, { ref })).forwards;
    return !!forward?.hostPort && greets(forward.hostPort);
  });

async function destroy(client: Client, ref: string): Promise<void> {
  const { id } = await client.call(routes.destroyInstance, { ref, query: { purge: true } });
  await reaches(client, id, 'destroyed');
}

/** Both are clones of an instance that has never booted, so they do the same work. */
async function compare(client: Client, request: CreateInstanceRequest, answers: Answers): Promise<object> {
  await client.call(routes.createInstance, { body: request });
  await reaches(client, request.name, 'running');
  await act(client, request.name, 'pause', 'paused');
  const { id } = await backUp(client, { instance: request.name });
  await restoreMs(client, id, 'normal');
  const bootMs = await timedMs(() => act(client, 'normal', 'start', 'running').then(() => answers(client, 'normal')));
  await destroy(client, 'normal');
  const startMs = performance.now();
  const restored = await client.call(routes.restoreBackup, { ref: id, body: { name: 'instant', instant: true } });
  await reaches(client, 'instant', 'running');
  await answers(client, 'instant');
  const instantMs = performance.now() - startMs;
  await jobDone(client, 'jobId' in restored ? restored.jobId : null);
  const wholeMs = performance.now() - startMs;
  await destroy(client, 'instant');
  return {
    ...{ guest: request.name, bootSeconds: seconds(bootMs), instantSeconds: seconds(instantMs) },
    ...{ timesABoot: ratio(instantMs, bootMs), wholeAfterSeconds: seconds(wholeMs) },
  };
}

export const instant = (): Promise<object> =>
  withRoomyCluster(async ({ client }) => {
    await uploadDebian(client);
    const terabyte = { disks: [{ name: 'data', sizeMiB: 2 ** 20, image: 'debian' }] };
    return [
      await compare(client, { name: 'tiny', ...TINY }, agentAnswers),
      await compare(client, { name: 'tiny-with-1TiB', ...TINY, ...terabyte }, agentAnswers),
      await compare(client, { name: 'debian', ...DEBIAN, forwards: [{ guestPort: 22 }] }, sshAnswers),
    ];
  });
