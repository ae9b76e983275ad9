// What pools, volumes, jobs and the trash were, and why. The tests follow on from each other.
import { sharedCluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { RealHost } from '../support/guests';

const cluster = sharedCluster();
const moments: Record<string, number> = {};

const told = async (ref: string, query = ''): Promise<string[]> =>
  (await cluster.api.get(`/v1/volumes/${ref}/why${query}`)).items.map(({ text, cause }: any) =>
    cause ? `${text} < ${cause.text.replace(/job \w+/, 'job')}` : text,
  );

beforeAll(async () => {
  const { api } = cluster;
  await RealHost.join(cluster, 'a');
  await api.ok('PUT', '/v1/images/blank?format=raw', Buffer.alloc(2 ** 20, 1));
  await api.running('web', { driver: 'qemu', image: 'blank', memoryMiB: 32 });
  await api.post('/v1/volumes', { name: 'data', sizeMiB: 8 });
  await api.post('/v1/volumes/data/attach', { instance: 'web' });
  moments.attached = await api.position();
  await api.patch('/v1/volumes/data', { sizeMiB: 16 });
  await api.patch('/v1/pools/local', { overcommit: 2 });
  await api.reaches((await api.delete('/v1/instances/web')).id, 'destroyed');
  await api.delete('/v1/volumes/data');
  moments.trashed = await api.position();
});

test('the story of a volume in the trash says so', async () => {
  expect(await cluster.api.get('/v1/volumes/web.root/why')).toMatchObject({
    state: 'destroyed',
    trash: expect.any(String),
  });
  expect((await told('web.root')).at(-1)).toBe('It went to the trash. < The instance web: It was destroyed.');
});

test('a purged volume still has its story, a page at a time, and only in its own project', async () => {
  const { api } = cluster;
  await api.emptyTrash();
  const story = await told('data');
  expect(story).toEqual([
    'admin created it with 8 MiB in the pool local.',
    'a was told to make it. < admin began the attach job, about data.',
    'It was attached to web as data. < That was the end of the attach job, about data.',
    'It began to grow by 8 MiB. < admin began the grow job, about data.',
    'It was resized to 16 MiB. < That was the end of the grow job, about data.',
    'It was detached from web. < The instance web: It was destroyed.',
    'It went to the trash. < admin asked for that.',
    'It was deleted for good. < admin purged it from the trash.',
  ]);
  const { id, next } = await api.get('/v1/volumes/data/why?limit=4');
  expect(await told(id, `?after=${next}`)).toEqual(story.slice(4));
  expect((await cluster.cli('volume', 'why', 'data')).stdout).toContain('Why: admin purged it');

  await api.post('/v1/projects', { name: 'shop' });
  for (const ref of ['data', id])
    expect((await api.send('GET', `/v1/volumes/${ref}/why?project=shop`)).status).toBe(404);
});

test('each of them answers as of a position', async () => {
  const at = (path: string, moment: string) => eventually(() => cluster.api.get(`/v1/${path}?at=${moments[moment]}`));
  expect(await at('volumes/data', 'attached')).toMatchObject({ sizeMiB: 8, instance: 'web', state: 'attached' });
  expect((await at('volumes', 'attached')).items).toHaveLength(2);
  expect(await at('pools/local', 'attached')).toMatchObject({ overcommit: 1, reservedMiB: 9 });
  expect((await at('pools', 'trashed')).items).toMatchObject([{ overcommit: 2, reservedMiB: 0 }, {}]);
  const { items: jobs } = await at('jobs', 'attached');
  expect([jobs, await at(`jobs/${jobs[0].id}`, 'attached')]).toMatchObject([[{ kind: 'attach' }], { state: 'done' }]);
  expect((await at('trash', 'attached')).items).toEqual([]);
  expect((await at('trash', 'trashed')).items).toMatchObject([{ name: 'web' }, { name: 'data' }]);
  expect(await at('trash/data', 'trashed')).toMatchObject({ sizeMiB: 16 });
});
