// Groups of real guests, on one cluster. Each test starts where the last one ended.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { sharedCluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { sh, TINY } from '../support/guests';
import { guestPids } from '../support/processes';

const cluster = sharedCluster(['--hosts', '2']);

const DATA = '/dev/disk/by-id/virtio-data';
/** Several boots in turn, on a busy machine. */
const ROLL_MS = 240_000;
const PATIENT = { intervalSeconds: 0.5, graceSeconds: 120 };

const commit = (name: string, spec: object) => cluster.api.ok('PUT', `/v1/groups/${name}`, spec);
const groupOf = (name: string) => cluster.api.get(`/v1/groups/${name}`);

const converges = (name: string, revision: number): Promise<any> =>
  eventually(async () => {
    const group = await groupOf(name);
    expect(group).toMatchObject({ revision, converged: true });
    return group;
  }, ROLL_MS);

const web = (script: string, more: object = {}) => ({
  size: 3,
  template: { ...TINY, forwards: [{ guestPort: 80 }], userData: `#!/bin/sh\n${script}\n` },
  health: { http: '/page', ...PATIENT },
  ...more,
});

/** Null if it gives none. */
async function pageOf({ forwards: [forward] }: any): Promise<string | null> {
  const url = `http://127.0.0.1:${forward.hostPort}/page`;
  return fetch(url, { signal: AbortSignal.timeout(20_000) })
    .then(async (response) => (response.ok ? (await response.text()).trim() : null))
    .catch(() => null);
}

const inService = async (): Promise<any[]> =>
  (await groupOf('web')).instances.filter(({ member }: any) => member.healthy);

/** Asks the members in service, as a load balancer would. One that has left since it was listed spoils the count. */
async function countAnswers(): Promise<number> {
  const members = await inService();
  const pages = await Promise.all(members.map(pageOf));
  const silent = members.filter((_member, index) => pages[index] === null).map(({ id }) => id);
  const isSpoilt = silent.length > 0 && !(await inService()).some(({ id }) => silent.includes(id));
  return isSpoilt ? countAnswers() : members.length - silent.length;
}

async function fewestAnswersDuring(work: Promise<unknown>): Promise<number> {
  const ended = work.then(() => true);
  let fewest = Infinity;
  do fewest = Math.min(fewest, await countAnswers());
  while (!(await Promise.race([ended, sleep(500, false)])));
  return fewest;
}

test(
  'three guests are rolled to a new page, and two always answer',
  async () => {
    await commit('web', web('echo one >/www/page'));
    const { instances: old } = await converges('web', 1);
    expect(await Promise.all(old.map(pageOf))).toEqual(['one', 'one', 'one']);

    await commit('web', web('echo two >/www/page'));
    expect(await fewestAnswersDuring(converges('web', 2))).toBe(2);
    const { instances } = await groupOf('web');
    expect(await Promise.all(instances.map(pageOf))).toEqual(['two', 'two', 'two']);
    for (const { forwards } of instances) expect(forwards).toMatchObject([{ guestPort: 80, hostAddress: '127.0.0.1' }]);
  },
  2 * ROLL_MS,
);

test('a template whose guest powers itself off is rolled back, and with a surge costs no member', async () => {
  const { instances } = await groupOf('web');
  await commit('web', web('poweroff -f', { health: { http: '/page', graceSeconds: 0.5 }, update: { maxSurge: 1 } }));
  expect(await fewestAnswersDuring(converges('web', 4))).toBe(3);
  expect(await groupOf('web')).toMatchObject({
    update: { state: 'rolled-back', reason: expect.stringMatching(/revision 3 failed: web-7 is stopped/) },
    spec: { template: { userData: expect.stringContaining('two') } },
    instances: instances.map(({ id }: any) => ({ id })),
  });
  await cluster.api.delete('/v1/groups/web');
});

describe('a member with a logical id', () => {
  const db = (script: string) => ({
    logicalIds: ['a'],
    template: { ...TINY, disks: [{ name: 'data', sizeMiB: 8 }], userData: `#!/bin/sh\n${script}\n` },
    flavor: {
      plugin: 'vanilla',
      properties: { drain: `echo "$(cat /note), drained" | dd of=${DATA} conv=fsync status=none` },
    },
    health: { tcp: 5432, ...PATIENT },
  });

  test('fails its TCP check until the port is open, which no template forwards', async () => {
    await commit('db', db('echo "written by $DROVER_LOGICAL_ID" >/note'));
    const refused = { converged: false, reason: 'db-a is not healthy yet: port 5432 refused the connection' };
    await eventually(async () => expect(await groupOf('db')).toMatchObject(refused), ROLL_MS);
    await sh(cluster, 'db-a', 'httpd -p 5432');
    expect((await converges('db', 1)).instances).toMatchObject([{ forwards: [] }]);
  });

  test('is drained, and its successor has its name, its MAC and its extra disk', async () => {
    const identity = () => sh(cluster, 'db-a', 'hostname; cat /sys/class/net/eth0/address');
    const [{ id }] = (await groupOf('db')).instances;
    const before = await identity();
    await commit('db', db('httpd -p 5432'));
    expect((await converges('db', 2)).instances).toMatchObject([{ name: 'db-a', id: expect.not.stringMatching(id) }]);
    expect(await identity()).toBe(before);
    expect(await sh(cluster, 'db-a', `test ! -e /note && head -n 1 ${DATA}`)).toBe('written by a, drained');
  });
});

test('destroyed groups leave no guest and no disk', async () => {
  const hosts = join(cluster.dir, 'hosts');
  const disks = () =>
    readdirSync(cluster.dir, { recursive: true, encoding: 'utf8' }).filter((path) => /\bdisks\/./.test(path));
  await eventually(() => expect(disks()).toContainEqual(expect.stringMatching(/-data\.qcow2$/)));
  await cluster.api.delete('/v1/groups/db?force=true');
  await cluster.api.shows('/v1/groups', { items: [] });
  await cluster.api.emptyTrash();
  await eventually(() => expect([guestPids(hosts), disks()]).toEqual([[], []]));
});
