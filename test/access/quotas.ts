import { Api } from '../support/api';
import type { TestCluster } from '../support/cluster';
import { drover } from '../support/program';
import { destroy, newTeam, SIM, uploadCharm } from './team';

export function quotas(cluster: TestCluster): void {
  let secondUrl: string;

  beforeAll(async () => {
    const { databaseUrl, nats, token } = cluster.file;
    const gateway = drover(['serve', 'gateway'], {
      DROVER_DATABASE_URL: databaseUrl,
      DROVER_NATS_URL: nats.url,
      DROVER_NATS_CREDS: nats.credsFile,
      DROVER_ADMIN_TOKEN: token,
      DROVER_LISTEN: '127.0.0.1:0',
      DROVER_DIR: cluster.dir,
    });
    cluster.onRemove(() => gateway.stop('SIGKILL'));
    [, secondUrl] = await gateway.prints(/"url":"(http[^"]+)"/);
  });

  afterAll(() => cluster.detach());

  test.each([
    ['instances', 5, 5],
    ['cores', 9, 4],
    ['memoryMiB', 384, 3],
  ])('fifty creates at once through two gateways get just what a quota of %s allows', async (resource, limit, fit) => {
    const project = `quota-${resource}`;
    const { member } = await newTeam(cluster.api, project, { [resource]: limit });
    const gateways = [member, new Api(secondUrl, member.token)];
    const size = { cores: 2, memoryMiB: 128 };

    async function rush(prefix: string, room: number): Promise<any[]> {
      const after = await member.position();
      const headers = { 'drover-min-position': String(after) };
      const answers = await Promise.all(
        Array.from({ length: 50 }, (_, index) =>
          gateways[index % 2].send('POST', '/v1/instances', { name: `${prefix}${index}`, ...SIM, ...size }, headers),
        ),
      );
      const codes = answers.map(({ body }) => body.code ?? 'made');
      expect(codes.sort()).toEqual([...Array(room).fill('made'), ...Array(50 - room).fill('quota-exceeded')]);
      const used = { instances: fit, cores: fit * size.cores, memoryMiB: fit * size.memoryMiB };
      await member.shows(`/v1/projects/${project}`, { used });
      const { items } = await member.get(`/v1/events?after=${after}&type=drover.instance.created`);
      expect(items).toHaveLength(room);
      return items;
    }

    const [made] = await rush('a', fit);
    await destroy(member, made.data.name);
    await rush('b', 1);
  });

  test('services, groups, counts, disks and resizes obey it too, all or none', async () => {
    const { member } = await newTeam(cluster.api, 'frugal', { instances: 3, cores: 4, diskMiB: 100 });
    async function expectOver(method: string, path: string, body: object, limit: string): Promise<void> {
      const { used } = await member.get('/v1/projects/frugal');
      const detail = expect.stringContaining(`the project frugal may have ${limit}`);
      expect((await member.send(method, path, body)).body).toMatchObject({ code: 'quota-exceeded', detail });
      expect(await member.get('/v1/projects/frugal')).toMatchObject({ used });
    }

    await uploadCharm(member, 'db');
    const db = { charm: 'db', template: SIM };
    await expectOver('POST', '/v1/services', { ...db, units: 4 }, '3 instances');
    await expectOver('POST', '/v1/services', { ...db, constraints: 'cpu-cores=5' }, '4 cores');
    expect((await member.get('/v1/services')).items).toEqual([]);
    await member.post('/v1/services', { ...db, units: 2 });
    await expectOver('POST', '/v1/services/db/units', { count: 2 }, '3 instances');
    expect((await member.get('/v1/services/db')).units).toHaveLength(2);

    for (const query of ['', '?pretend=true'])
      await expectOver('PUT', `/v1/groups/web${query}`, { size: 2, template: SIM }, '3 instances');
    await member.ok('PUT', '/v1/groups/web', { size: 0, template: SIM });
    await expectOver('POST', '/v1/groups/web/scale', { size: 2 }, '3 instances');

    await expectOver('POST', '/v1/instances', { name: 'vm', ...SIM, count: 2 }, '3 instances');
    const disks = [{ name: 'data', sizeMiB: 51 }];
    await expectOver('POST', '/v1/instances', { name: 'vm', ...SIM, diskMiB: 50, disks }, '100 MiB of disk');
    await member.running('vm');
    await member.post('/v1/instances/vm/stop');
    await member.reaches('vm', 'stopped');
    await expectOver('PATCH', '/v1/instances/vm', { cores: 3 }, '4 cores');
    expect(await member.patch('/v1/instances/vm', { cores: 2 })).toMatchObject({ cores: 2 });
  });
}
