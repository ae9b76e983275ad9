// All that belongs to the project `zebra` has that word in it, so one search of an answer finds any leak.
import type { Api } from '../support/api';
import type { TestCluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { LiveStream } from '../support/stream';
import { ALLOWED } from './allowed';
import { destroy, newTeam, SIM, type Team, tokenFor, uploadCharm } from './team';

const SECRET = 'hunter2';
const SINCE = 'from=2020-01-01';

/** Enough to get past validation. */
const BODIES: Record<string, object> = {
  exec: { command: ['true'] },
  snapshots: { name: 'one' },
  scale: { size: 0 },
  'destroy-instances': { instances: ['one'] },
  upgrade: { charm: 'blog' },
  assign: { instance: 'one' },
  copy: { name: 'one' },
  clone: { name: 'one' },
  rename: { name: 'one' },
  attach: { instance: 'own' },
  move: { pool: 'local' },
};

const ACCOUNTS = [
  '/v1/events?limit=10000',
  '/v1/events?type=drover.instance.created,drover.project.created,drover.token.created,drover.network.created',
  ...['instance', 'project', 'user'].map((by) => `/v1/usage?${SINCE}&by=${by}`),
  ...['csv', 'focus'].map((format) => `/v1/usage?${SINCE}&by=instance&format=${format}`),
  `/v1/usage/series?from=${new Date().toISOString()}&step=1h`,
];

const LISTS = [
  ...['instances', 'instances?state=destroyed', 'groups', 'services', 'relations', 'images?shared=true'],
  ...['networks', 'projects', 'cluster', 'protection', 'diff?from=1', 'inventory'],
  ...['volumes', 'jobs', 'trash', 'backups', 'backup-plans'],
].map((list) => `/v1/${list}`);

const textAt = async (api: Api, path: string): Promise<string> => JSON.stringify(await api.get(path));

/** Gives the names and ids of what it made, by the path of their kind. */
async function populate(admin: Api, member: Api): Promise<Record<string, string[]>> {
  const network = await admin.post('/v1/networks', { name: 'zebra-net', projects: ['zebra'] });
  const image = await member.post('/v1/images/tiny/copy', { name: 'zebra-image' });
  const instance = await member.running('zebra-vm', { userData: SECRET });
  const gone = await member.running('zebra-gone');
  await destroy(member, gone.id);
  await member.create('zebra-stuck', { ha: true, cores: 200 });
  await member.ok('PUT', '/v1/groups/zebra-group', {
    size: 1,
    template: { ...SIM, userData: `#!/bin/sh\n${SECRET}` },
    flavor: { plugin: 'vanilla', properties: { init: [SECRET], drain: { command: [SECRET] } } },
    health: { exec: { command: [SECRET] } },
  });
  const [charm] = [await uploadCharm(member, 'blog'), await uploadCharm(member, 'db')];
  const template = { ...SIM, userData: SECRET };
  const service = await member.post('/v1/services', {
    name: 'zebra-blog',
    charm: 'blog',
    template,
    config: { title: SECRET },
  });
  await member.post('/v1/services', { name: 'zebra-db', charm: 'db', template });
  const relation = await member.post('/v1/relations', { endpoints: ['zebra-blog', 'zebra-db'] });
  const volume = await member.post('/v1/volumes', { name: 'zebra-data', sizeMiB: 1 });
  const binned = await member.post('/v1/volumes', { name: 'zebra-old', sizeMiB: 1 });
  await member.post('/v1/volumes/zebra-old/attach', { instance: instance.id });
  await member.post('/v1/volumes/zebra-old/detach', {});
  await member.delete('/v1/volumes/zebra-old');
  // No host here runs QEMU, so its backup stays queued.
  await member.create('zebra-real', { driver: 'qemu', image: 'tiny' });
  const plan = await member.post('/v1/backup-plans', { name: 'zebra-plan', schedule: '0 0 29 2 *' });
  await member.post('/v1/backup-plans/zebra-plan/run', {});
  const refs = ({ id, name }: any) => [id, name];
  return {
    instances: [...refs(instance), ...refs(gone)],
    groups: refs(await member.get('/v1/groups/zebra-group')),
    services: refs(service),
    charms: [encodeURIComponent(charm.id), charm.name],
    images: refs(image),
    volumes: [...refs(volume), ...refs(binned)],
    jobs: [(await member.get('/v1/jobs')).items[0].id],
    trash: refs(await member.get('/v1/trash/zebra-old')),
    backups: [(await member.get('/v1/backups')).items[0].id],
    'backup-plans': refs(plan),
    networks: refs(network),
    relations: [relation.id, String(relation.number)],
    projects: refs(await member.get('/v1/projects/zebra')),
  };
}

export function isolation(cluster: TestCluster): void {
  let zebra: Team;
  let shop: Team;
  let refs: Record<string, string[]>;
  let stream: LiveStream;

  beforeAll(async () => {
    shop = await newTeam(cluster.api, 'shop');
    stream = (await LiveStream.open(shop.viewer, 'after=0')).read();
    zebra = await newTeam(cluster.api, 'zebra');
    refs = await populate(cluster.api, zebra.member);
    await shop.member.running('own');
  });

  afterAll(() => stream.close());

  test("each route answers for another project's name or id just as for one that never was", async () => {
    const walked = new Set<string>();
    for (const [route, allowed] of ALLOWED) {
      const [, method, kind, rest] = /^(\w+) \/v1\/([\w-]+)\/X(.*)/.exec(route.replace(/\/files?$/, '$&?path=/')) ?? [];
      // A PUT makes the caller's own, under that name. Pools and stores are of no project.
      // An import needs a host with real disks, so the tests of imports try its routes.
      if (!kind || ['pools', 'stores', 'import-jobs'].includes(kind) || !allowed.includes('member') || method === 'PUT')
        continue;
      const body = method === 'POST' || method === 'PATCH' ? (BODIES[rest.split('/').at(-1)!] ?? {}) : undefined;
      const answerFor = async (ref: string) => {
        const { body: problem } = await shop.member.send(method, `/v1/${kind}/${ref}${rest.replace('X', '0')}`, body);
        // An answer may repeat what it was asked for.
        const asked = decodeURIComponent(ref);
        const reasonValues = { ...problem.reasonValues, ref: problem.reasonValues?.ref.replace(asked, 'X') };
        return { route, ...problem, detail: problem.detail?.replace(`"${asked}`, 'X'), reasonValues };
      };
      const [never, ...others] = await Promise.all(['never', ...refs[kind]].map(answerFor));
      expect(never).toMatchObject({ route, code: 'not-found' });
      expect(others).toEqual(others.map(() => never));
      walked.add(kind);
    }
    expect([...walked].sort()).toEqual(Object.keys(refs).sort());
    for (const [kind, [id]] of Object.entries(refs)) await zebra.viewer.get(`/v1/${kind}/${id}`);
  });

  test("a field that names another project's is not found either, and a bulk change passes them by", async () => {
    const { member } = shop;
    await uploadCharm(member, 'logger');
    await uploadCharm(member, 'db');
    const vm = { name: 'thief', ...SIM };
    const requests: [string, string, (ref: string) => object][] = [
      ['images', '/v1/instances', (image) => ({ ...vm, image })],
      ['networks', '/v1/instances', (network) => ({ ...vm, nics: [{ network }] })],
      ['images', '/v1/volumes', (image) => ({ name: 'thief', image })],
      ['instances', '/v1/images', (instance) => ({ name: 'thief', instance })],
      ['instances', '/v1/services', (to) => ({ charm: 'db', template: SIM, to })],
      ['charms', '/v1/services', (charm) => ({ charm: decodeURIComponent(charm), template: SIM })],
    ];
    for (const [kind, path, bodyFor] of requests) {
      for (const ref of refs[kind])
        expect([bodyFor(ref), (await member.send('POST', path, bodyFor(ref))).status]).toEqual([bodyFor(ref), 404]);
    }
    expect((await member.send('POST', '/v1/relations', { endpoints: ['zebra-blog', 'zebra-db'] })).status).toBe(404);
    expect((await member.post('/v1/bulk/destroy', { name: 'zebra-*' })).items).toEqual([]);
    expect((await member.send('POST', '/v1/bulk/destroy', { name: '*', project: 'zebra' })).status).toBe(400);
    expect(await zebra.viewer.get('/v1/instances/zebra-vm')).toMatchObject({ state: 'running' });
  });

  test('no list, event or account has a word of another project, whose own team does find it there', async () => {
    const past = [`/v1/instances?at=${await cluster.api.position()}`];
    for (const path of [...LISTS, ...past, ...ACCOUNTS]) {
      expect([path, await textAt(zebra.viewer, path)]).toEqual([path, expect.stringContaining('zebra')]);
      for (const api of ACCOUNTS.includes(path) ? [shop.member, shop.accountant] : [shop.member])
        expect([path, await textAt(api, path)]).toEqual([path, expect.not.stringContaining('zebra')]);
      // These two lists are of no project, and take none.
      if (/networks|projects/.test(path)) continue;
      for (const project of [...refs.projects, 'never']) {
        const { body } = await shop.member.send('GET', `${path}${path.includes('?') ? '&' : '?'}project=${project}`);
        expect(body).toMatchObject({ status: 404, detail: `project: there is no project "${project}"` });
      }
    }
    const [id] = refs.instances;
    expect((await shop.member.get(`/v1/events?stream=instance/${id}`)).items).toEqual([]);
    expect((await shop.member.send('GET', `/v1/instances/${id}?at=now`)).status).toBe(404);
    expect((await shop.member.get('/v1/instances?group=zebra-group')).items).toEqual([]);
    expect((await shop.member.get('/v1/charms')).items.map(({ name }: any) => name)).not.toContain('blog');
  });

  test("counts are of the project's own alone, and of no host", async () => {
    const { member } = shop;
    expect(await member.get('/v1/networks/default')).toMatchObject({ nics: 1 });
    expect(await member.get('/v1/cluster')).toMatchObject({
      instances: { running: 1, pending: 0 },
      capacity: { cores: 0 },
    });
    expect((await member.get('/v1/diff?from=1')).items).toMatchObject([{ kind: 'instance', name: 'own' }]);
    const total = async (by: string) => (await member.get(`/v1/usage?${SINCE}&to=${to}&by=${by}`)).total;
    const to = new Date().toISOString();
    expect(await total('host')).toEqual(await total('instance'));
  });

  test("a live stream has the project's own events alone, whether they were old or new when it opened", async () => {
    const late = (await LiveStream.open(shop.accountant, 'after=0')).read();
    const { items } = await shop.member.get('/v1/events?limit=10000');
    for (const each of [stream, late]) {
      await each.reaches(Number(items.at(-1).id));
      expect(each.events.slice(0, items.length)).toEqual(items);
      expect(new Set(each.events.map(({ data }) => data.project ?? data.name))).toEqual(new Set(['shop']));
    }
    late.close();
  });

  test('an accountant of no project reads the events, usage and metrics of all', async () => {
    const accountant = await tokenFor(cluster.api, { role: 'accountant' });
    for (const path of ACCOUNTS.slice(0, 3)) expect(await textAt(accountant, path)).toMatch(/zebra.*shop|shop.*zebra/);
    expect(await textAt(accountant, '/v1/events?limit=10000')).not.toContain(SECRET);
    expect((await accountant.send('GET', '/metrics')).status).toBe(200);
    expect((await shop.accountant.send('GET', '/metrics')).status).toBe(403);
  });

  test('a viewer gets no user data, commands or settings, and a member does', async () => {
    const { member, viewer } = zebra;
    const group = ['groups', 'groups/zebra-group', 'groups/zebra-group/revisions'];
    const telling = [...group, 'services', 'services/zebra-blog'].map((path) => `/v1/${path}`);
    for (const path of telling) expect(await textAt(member, path)).toContain(SECRET);
    const others = ['', '/events', '/why'].map((rest) => `/v1/instances/zebra-vm${rest}`);
    for (const path of [...telling, ...others, ...LISTS, ACCOUNTS[0], '/v1/services/zebra-blog/units'])
      expect([path, await textAt(viewer, path)]).toEqual([path, expect.not.stringContaining(SECRET)]);

    const relation = `/v1/relations/${refs.relations[0]}`;
    await eventually(async () => expect((await member.get(relation)).settings).toHaveProperty(['zebra-db/0']));
    expect((await viewer.get(relation)).settings).toEqual({});
  });

  test('a project under an old name gets nothing of the old one, even by the same user and key', async () => {
    const { api } = cluster;
    const create = ({ member }: Team) =>
      member.send('POST', '/v1/instances', { name: 'relic', ...SIM }, { 'idempotency-key': 'k' });
    const old = await newTeam(api, 'phoenix');
    const { id } = (await create(old)).body;
    await old.member.reaches(id, 'running');
    const then = await api.position();
    await destroy(old.member, id);
    await api.delete('/v1/projects/phoenix');
    const heir = await newTeam(api, 'phoenix');
    expect((await old.member.send('GET', '/v1/instances')).status).toBe(401);

    const past = [`instances?at=${then}`, `inventory?at=${then}`, `diff?from=${then}`, `events?stream=instance/${id}`];
    for (const path of [...LISTS, ...ACCOUNTS, ...past.map((each) => `/v1/${each}`)])
      expect([path, await textAt(heir.member, path)]).toEqual([path, expect.not.stringMatching(`relic|${id}`)]);
    for (const path of [id, `${id}?at=${then}`, `relic?at=${then}`, `${id}/events`, `${id}/why`, 'relic/why'])
      expect([path, (await heir.member.send('GET', `/v1/instances/${path}`)).status]).toEqual([path, 404]);
    expect((await heir.member.get(`/v1/usage?${SINCE}`)).total).toMatchObject({ coreSeconds: 0 });
    expect((await api.get(`/v1/usage?${SINCE}&project=phoenix`)).total).toMatchObject({ coreSeconds: 0 });
    expect((await create(heir)).body).toMatchObject({ name: 'relic', id: expect.not.stringMatching(id) });
  });
}
