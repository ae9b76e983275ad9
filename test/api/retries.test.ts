// A keyed request that is sent again gets its first answer, whatever has happened to the cluster since.
import { join } from 'node:path';
import { cliOf } from '../support/cli';
import { sharedCluster } from '../support/cluster';
import { ROOT } from '../support/program';

const cluster = sharedCluster(['--sim-hosts', '2']);
const { ok } = cliOf(cluster);

type Answer = { path: string; body: object };

const SIM = { driver: 'sim' };

test('every kind of answer is the same when retried, after later changes and after a restart', async () => {
  const firsts: [retry: () => Promise<Answer>, answer: Answer][] = [];
  async function keyed(method: string, path: string, body?: object): Promise<void> {
    const headers = { 'idempotency-key': `key-${firsts.length}` };
    const send = async () => ({ path, body: (await cluster.api.send(method, path, body, headers)).body });
    const first = await send();
    expect(first.body).not.toHaveProperty('code');
    firsts.push([send, first]);
  }
  async function expectTheSame(erased: object = {}): Promise<void> {
    const kept = ({ path, body }: Answer) => ({ path, body: { ...body, ...erased } });
    for (const [retry, answer] of firsts) expect(kept(await retry())).toEqual(kept(answer));
  }

  await ok('charm upload', join(ROOT, 'examples', 'charms', 'db'));
  await keyed('PATCH', '/v1/projects/default', { quota: { instances: 50 } });
  await keyed('PATCH', '/v1/networks/default', {});
  await keyed('PATCH', '/v1/hosts/sim-1', { labels: { rack: 'a' } });
  await keyed('POST', '/v1/services', { charm: 'db', units: 2, template: SIM });
  await keyed('POST', '/v1/services/db/units', {});
  await keyed('PATCH', '/v1/services/db', { exposed: true });
  await keyed('PUT', '/v1/groups/web', { size: 2, template: SIM });
  await keyed('PUT', '/v1/groups/web', { size: 2, template: SIM });
  await keyed('POST', '/v1/groups/web/scale', { size: 3 });
  await ok('service wait db');
  await cluster.api.shows('/v1/groups/web', { converged: true });
  await keyed('POST', '/v1/instances/web-1/pause');
  await keyed('DELETE', '/v1/services/db/units/1');
  await keyed('POST', '/v1/hosts/sim-1/drain', {});
  await expectTheSame();

  await keyed('DELETE', '/v1/services/db');
  await keyed('DELETE', '/v1/groups/web');
  await cluster.api.shows('/v1/instances', { items: [] });
  await cluster.up.stop();
  await cluster.start();
  // The settings of a service that has gone may be secret, and are not kept.
  await expectTheSame({ config: null });
});
