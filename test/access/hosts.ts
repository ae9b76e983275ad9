// What a host's own token and reports can reach.
import { randomBytes } from 'node:crypto';
import { MAX_HOOK_OUTPUT_BYTES } from '#libs/domain';
import { Api } from '../support/api';
import type { TestCluster } from '../support/cluster';
import { SmallAgent } from '../support/small-agent';
import { destroy, newTeam, SIM, uploadCharm } from './team';

export function hosts(cluster: TestCluster): void {
  const fetches = async ({ token }: SmallAgent, digest: string) =>
    (await new Api(cluster.api.url, token).send('GET', `/v1/blobs/${digest}`)).status;

  test('a host can download an image only while it has a guest that was made from it', async () => {
    const { member } = await newTeam(cluster.api, 'imaged');
    const [given, idle] = await Promise.all(
      ['given', 'idle'].map((name) => SmallAgent.join(cluster, name, {}, { projects: ['imaged'] })),
    );
    const { digest } = await member.ok('PUT', '/v1/images/private?format=raw', randomBytes(1 << 20));
    const answers = async () => [await fetches(given, digest), await fetches(idle, digest)];
    expect(await answers()).toEqual([404, 404]);
    await member.running('guest', { driver: 'qemu', image: 'private', host: 'given' });
    expect(await answers()).toEqual([200, 404]);
    await destroy(member, 'guest');
    expect(await answers()).toEqual([404, 404]);
  });

  test("a host gets its own guests' hooks alone, and cannot make a gateway read a large file as their output", async () => {
    const { api } = cluster;
    const { member } = await newTeam(api, 'hooked');
    const [own, other] = await Promise.all(
      ['own', 'other'].map((name) => SmallAgent.join(cluster, name, {}, { projects: ['hooked'] })),
    );
    Object.assign(own.onStart, { addresses: ['10.0.2.15'] });
    await uploadCharm(member, 'db');
    await member.post('/v1/services', { charm: 'db', template: { ...SIM, host: 'own' } });
    const unit = await member.shows('/v1/services/db/units/0', { hook: { name: 'install' } });

    const path = `/v1/hooks/${unit.id}/${unit.hook.id}`;
    const answersTo = async ({ token }: SmallAgent) => {
      const host = new Api(api.url, token);
      return [(await host.send('GET', path)).status, (await host.send('PUT', `${path}/output`, 'said')).status];
    };
    expect([await answersTo(own), await answersTo(other)]).toEqual([
      [200, 200],
      [404, 404],
    ]);

    const { digest: charm } = await member.get('/v1/charms/db');
    expect([await fetches(own, charm), await fetches(other, charm)]).toEqual([200, 404]);

    const { digest } = await api.ok('PUT', '/v1/images/bulky?format=raw', randomBytes(2 * MAX_HOOK_OUTPUT_BYTES));
    const [run] = own.runs.values();
    other.runs.set(run.run, Object.assign({ hook: { hook: unit.hook.id, error: 'other', output: null } }, run));
    await other.hearsOrders();
    Object.assign(run, { hook: { hook: unit.hook.id, error: 'own', output: digest } });
    const { items } = await member.shows('/v1/services/db/units/0/log', { items: [{}] });
    expect([items[0].error, items[0].output.length]).toEqual(['own', 0]);
  });

  test.each([
    ['charm', '/v1/charms/blog'],
    ['image', '/v1/images/private'],
  ])("a host cannot show another project's %s as the output of a hook", async (kind, path) => {
    const { member: owner } = await newTeam(cluster.api, `keeps-${kind}`);
    if (kind === 'charm') await uploadCharm(owner, 'blog');
    else await owner.ok('PUT', `${path}?format=raw`, Buffer.alloc(1 << 20));
    const { digest, sizeBytes } = await owner.get(path);
    expect(sizeBytes).toBeLessThan(MAX_HOOK_OUTPUT_BYTES);

    const name = `wants-${kind}`;
    const { member } = await newTeam(cluster.api, name);
    const host = await SmallAgent.join(cluster, name, {}, { projects: [name] });
    Object.assign(host.onStart, { addresses: ['10.0.2.15'] });
    await uploadCharm(member, 'db');
    await member.post('/v1/services', { charm: 'db', template: { ...SIM, host: name } });
    const { hook } = await member.shows('/v1/services/db/units/0', { hook: { name: 'install' } });
    for (const run of host.runs.values()) Object.assign(run, { hook: { hook: hook.id, error: 'no', output: digest } });
    const { items } = await member.shows('/v1/services/db/units/0/log', { items: [{}] });
    expect(items[0].output.length).toBe(0);
  });
}
