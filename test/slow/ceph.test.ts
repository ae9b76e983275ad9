// Ceph as the rest of the agent uses it. These run `rbd` at every step, which is what makes them slow.
import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { ensureTinyImage } from '#apps/launcher/setup';
import type { Run } from '#libs/control';
import { Ceph } from '../support/ceph';
import {
  diskOf,
  imageAt,
  rerun,
  runOf,
  type TestHost,
  TestHosts,
} from '../../apps/node-agent/drivers/qemu/hosts.testing';
import { expectConfined, IS_ROOT } from '../../libs/jail/jail.testing';
import { describePool } from '../../apps/node-agent/storage/pool-suite.testing';

let ceph: Ceph;

beforeAll(async () => void (ceph = await Ceph.start()));
afterAll(() => ceph.stop());

describePool('rbd', () => Promise.resolve(ceph.order()));

/** Plays the log's part, and waits until the guest runs. */
async function logClients(host: TestHost, run: Run): Promise<void> {
  const clients = await host.sees(
    run,
    'its client',
    (status) => 'clients' in status && status.clients?.length === 1 && status.clients,
  );
  host.steer(run, { want: 'running', clients });
  await host.reaches(run, 'running');
}

describe('a guest', () => {
  const hosts = new TestHosts();
  afterAll(() => hosts.remove());

  test('boots from Ceph and cannot reach it, and a second one waits for its disk', async () => {
    const [host, other] = [await hosts.add(), await hosts.add()];
    for (const { driver } of [host, other]) await driver.provide({ pools: [ceph.order()] });
    const image = imageAt(await ensureTinyImage(() => undefined));
    const root = diskOf(randomUUID(), { image, storage: 'fast', namespace: randomUUID() });
    const run = runOf({ image, disks: [root] });
    host.start(run);
    await logClients(host, run);
    expect(await host.sh(run, 'echo kept >/root/note && sync && cat /root/note')).toBe('kept\n');

    const [, port] = /127\.0\.0\.1:(\d+)/.exec(readFileSync(ceph.conf, 'utf8'))!;
    await expect(host.sh(run, `bash -c ': </dev/tcp/10.0.2.2/${port}'`)).rejects.toThrow('No route to host');
    if (IS_ROOT) expectConfined(host.pidOf(run));
    const keys = (await ceph.admin('ceph', 'auth', 'ls')).match(/(?<=key: )\S+/g)!;
    const commandLine = readFileSync(`/proc/${host.pidOf(run)}/cmdline`, 'utf8');
    expect(keys.filter((key) => commandLine.includes(key))).toEqual([]);

    const second = rerun(run);
    other.start(second);
    await other.waitsForLock(second);
    host.steer(run, { want: 'gone' });
    await logClients(other, second);
  });
});
