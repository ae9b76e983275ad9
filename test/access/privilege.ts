// What reaches a host or another project is refused to a member, by each of the ways to ask for it.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Api, Response } from '../support/api';
import type { TestCluster } from '../support/cluster';
import { newTeam, SIM, uploadCharm } from './team';

const LOW_PORT = { forwards: [{ guestPort: 80, hostPort: 1023 }] };
const OPEN_PORT = { forwards: [{ guestPort: 80, hostPort: 1024 }] };

export function privilege(cluster: TestCluster): void {
  let member: Api;
  let folder: string;

  function archiveOf(request: object, digest?: string): Buffer {
    const disk = readFileSync(join(folder, 'disks/root.qcow2'));
    digest ??= `sha256:${createHash('sha256').update(disk).digest('hex')}`;
    const disks = [{ name: 'root', digest, sizeBytes: disk.length }];
    writeFileSync(
      join(folder, 'manifest.json'),
      JSON.stringify({ format: 'drover-instance', version: 1, request, disks }),
    );
    return execFileSync('tar', ['-c', '-C', folder, 'manifest.json', 'disks/root.qcow2']);
  }

  const infraKit = (Properties: object) => ({
    Properties: { Allocation: { Size: 0 }, Instance: { Plugin: 'sim', Properties } },
  });

  const ways: Record<string, (name: string, wiring: object) => Promise<Response>> = {
    create: (name, wiring) => member.send('POST', '/v1/instances', { name, ...SIM, ...wiring }),
    import: (name, wiring) => member.send('POST', '/v1/imports', archiveOf({ name, ...SIM, ...wiring })),
    group: (name, wiring) => member.send('PUT', `/v1/groups/${name}`, { size: 0, template: { ...SIM, ...wiring } }),
    infrakit: (name, wiring) => member.send('PUT', `/v1/groups/${name}`, infraKit(wiring)),
    pretend: (name, wiring) =>
      member.send('PUT', `/v1/groups/${name}?pretend=true`, { size: 0, template: { ...SIM, ...wiring } }),
    deploy: (name, wiring) =>
      member.send('POST', '/v1/services', { name, charm: 'db', units: 0, template: { ...SIM, ...wiring } }),
  };

  beforeAll(async () => {
    const { api } = cluster;
    ({ member } = await newTeam(api, 'guests'));
    await uploadCharm(member, 'db');
    await api.post('/v1/networks', { name: 'unnamed', bridge: 'br7' });
    await api.post('/v1/networks', { name: 'foreign', bridge: 'br8', projects: ['default'] });
    await api.post('/v1/networks', { name: 'given', bridge: 'br9', projects: ['default', 'guests'] });
    folder = join(cluster.scratch, 'export');
    mkdirSync(join(folder, 'disks'), { recursive: true });
    execFileSync('qemu-img', ['create', '-f', 'qcow2', join(folder, 'disks/root.qcow2'), '1M']);
  });

  test.each(Object.keys(ways))('%s takes no low port, and no bridge that does not name the project', async (way) => {
    const ask = (wiring: object) => ways[way](`by-${way}`, wiring);
    expect((await ask(LOW_PORT)).body).toMatchObject({ code: 'forbidden', field: expect.stringMatching(/hostPort$/) });
    for (const network of ['unnamed', 'foreign', 'never']) {
      const detail = expect.stringContaining(`there is no network "${network}"`);
      expect((await ask({ nics: [{}, { network }] })).body).toMatchObject({ code: 'not-found', detail });
    }
    expect((await ask({ ...OPEN_PORT, nics: [{}, { network: 'given' }] })).status).toBeLessThan(300);
  });

  test.each(Object.keys(ways))("%s takes no priority above the project's highest", async (way) => {
    const ask = (priority: number) => ways[way](`urgent-${way}`, { priority });
    const refusal = { code: 'forbidden', field: expect.stringMatching(/priority$/) };
    expect((await ask(1)).body).toMatchObject(refusal);
    await cluster.api.patch('/v1/projects/guests', { maxPriority: 5 });
    expect((await ask(6)).body).toMatchObject(refusal);
    expect((await ask(5)).status).toBeLessThan(300);
    await cluster.api.patch('/v1/projects/guests', { maxPriority: 0 });
  });

  test('a priority that an admin gave can be kept or lowered by a member, and not raised', async () => {
    await cluster.api.post('/v1/instances?project=guests', { name: 'favoured', ...SIM, priority: 9 });
    await cluster.api.ok('PUT', '/v1/groups/favourites?project=guests', { size: 0, template: { ...SIM, priority: 9 } });
    const statuses = [];
    for (const priority of [10, 9, -3, 0, 1])
      statuses.push([
        (await member.send('PATCH', '/v1/instances/favoured', { priority })).status,
        (await ways.group('favourites', { priority })).status,
      ]);
    expect(statuses).toEqual([403, 200, 200, 200, 403].map((status) => [status, status]));
  });

  test("a change takes no low port, though an admin's does", async () => {
    const { id } = await member.post('/v1/imports', archiveOf({ name: 'changed', ...SIM }));
    expect((await member.send('PATCH', `/v1/instances/${id}`, LOW_PORT)).body.code).toBe('forbidden');
    expect(await cluster.api.patch(`/v1/instances/${id}?project=guests`, LOW_PORT)).toMatchObject(LOW_PORT);
  });

  test('a network does not name its other projects', async () => {
    const { items } = await member.get('/v1/networks');
    expect(items).toMatchObject([{ name: 'default' }, { name: 'given', projects: ['guests'] }]);
  });

  test('the gateway fetches no URL for a member', async () => {
    const request = { name: 'fetched', url: `${member.url}/healthz`, checksum: `sha256:${'0'.repeat(64)}` };
    expect((await member.send('POST', '/v1/images', request)).body).toMatchObject({ code: 'forbidden', field: 'url' });
  });

  test("an import cannot claim another's disk by its digest", async () => {
    const { digest } = await cluster.api.get('/v1/images/tiny');
    const request = { name: 'claim', ...SIM };
    for (const archive of [
      archiveOf(request, digest),
      archiveOf({ ...request, imageDigest: digest }),
      archiveOf({ ...request, disks: [{ name: 'data', sizeMiB: 1, digest }] }),
    ])
      expect((await member.send('POST', '/v1/imports', archive)).body.code).toBe('invalid');
  });

  test('a shared image can be shown, booted and copied, and only an admin shares or changes one', async () => {
    const { digest } = await member.get('/v1/images/tiny');
    expect(await member.create('booted', { image: 'tiny' })).toMatchObject({ imageDigest: digest });
    expect(await member.post('/v1/images/tiny/copy', { name: 'mine' })).toMatchObject({ digest, shared: false });
    expect((await member.send('PATCH', '/v1/images/mine', { shared: true })).status).toBe(403);

    await cluster.api.patch('/v1/images/mine?project=guests', { shared: true });
    for (const image of ['tiny', 'mine']) {
      expect((await member.send('PATCH', `/v1/images/${image}`, { description: 'x' })).status).toBe(403);
      expect((await member.send('DELETE', `/v1/images/${image}`)).status).toBe(403);
    }
    expect((await member.send('PUT', '/v1/images/mine?format=raw', Buffer.alloc(1 << 20))).status).toBe(403);
    await cluster.api.delete('/v1/images/mine?project=guests');
  });

  test('a reserved host takes no other project, by choice, pin, hint or migration, and tells it no more', async () => {
    const { api } = cluster;
    await api.patch('/v1/hosts/sim-2', { projects: ['default'] });
    const { items } = await member.create('spread', { count: 4 });
    for (const { id } of items) expect(await member.reaches(id, 'running')).toMatchObject({ host: 'sim-1' });
    expect(await api.running('owner', { host: 'sim-2' })).toMatchObject({ host: 'sim-2' });

    const reason = 'reserved for other projects';
    await member.create('pinned', { host: 'sim-2' });
    await member.create('hinted', { hints: { targetHost: 'sim-2' } });
    await member.create('huge', { cores: 200 });
    for (const name of ['pinned', 'hinted', 'huge']) {
      await member.shows(`/v1/instances/${name}`, { state: 'pending', reason: expect.stringContaining(reason) });
      const { hosts } = await member.get(`/v1/instances/${name}/explain`);
      expect(hosts).toContainEqual({ host: 'sim-2', fits: false, reason, reasonCode: expect.any(String) });
    }
    for (const request of [{}, { host: 'sim-2' }]) {
      const { body } = await member.send('POST', '/v1/instances/spread-1/migrate', request);
      expect(body).toMatchObject({ code: 'no-room', detail: expect.stringContaining(reason) });
    }

    await api.patch('/v1/hosts/sim-2', { projects: null });
    for (const name of ['pinned', 'hinted'])
      expect(await member.reaches(name, 'running')).toMatchObject({ host: 'sim-2' });
  });
}
