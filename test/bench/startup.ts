// How long `drover --help` takes, and `drover up` on a folder that already holds a cluster.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { routes } from '#libs/contract';
import { runDrover, startUp, withCluster } from './cluster';
import { median, runBenchmark, seconds } from './report';

const FLAGS = ['--hosts', '2', '--sim-hosts', '200'];
const INSTANCES = 10_000;
const ROUNDS = 5;

async function medianSeconds(work: () => Promise<unknown>, prepare?: () => Promise<unknown>): Promise<number> {
  const times = [];
  for (let round = 0; round < ROUNDS; round++) {
    await prepare?.();
    const begun = performance.now();
    await work();
    times.push(performance.now() - begun);
  }
  return seconds(median(times), 2);
}

runBenchmark(async () => {
  const helpSeconds = await medianSeconds(() => runDrover('--help'));
  await withCluster(FLAGS, async ({ client, dir, up: original }) => {
    await client.call(routes.createInstance, { body: { name: 'vm', driver: 'sim', count: INSTANCES } });
    while ((await client.call(routes.getCluster)).instances.running !== INSTANCES) await sleep(100);
    let up = original;
    const upAfter = (signal: NodeJS.Signals): Promise<number> =>
      medianSeconds(
        async () => ({ up } = await startUp(dir, FLAGS)),
        () => Promise.all([once(up, 'exit'), Promise.resolve(up.kill(signal))]),
      );
    const result = {
      helpSeconds,
      upAfterStopSeconds: await upAfter('SIGTERM'),
      upAfterKillSeconds: await upAfter('SIGKILL'),
    };
    console.log(JSON.stringify(result));
  });
});
