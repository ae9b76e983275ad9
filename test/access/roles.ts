import type { TestCluster } from '../support/cluster';
import { ALLOWED, type Caller, CALLERS } from './allowed';
import { newTeam, servedRoutes, tokenFor } from './team';

export function roles(cluster: TestCluster): void {
  test('the table has each route of the OpenAPI document once, and no other', async () => {
    expect(ALLOWED.map(([route]) => route).sort()).toEqual((await servedRoutes(cluster.api)).sort());
  });

  test('every route admits the roles that the table gives it, and no other', async () => {
    const { api } = cluster;
    const { member, viewer } = await newTeam(api, 'walkers');
    const { joinToken } = await api.post('/v1/hosts', { name: 'walker' });
    const tokens: Record<Caller, string | null> = {
      none: null,
      wrong: `${member.token}x`,
      host: (await api.post('/v1/join', { token: joinToken })).token,
      viewer: viewer.token,
      member: member.token,
      accountant: (await tokenFor(api, { role: 'accountant' })).token,
      admin: (await tokenFor(api, { role: 'admin' })).token,
    };

    // A request that is let in is refused for its query, so that none has an effect.
    async function answerTo(caller: Caller, method: string, path: string): Promise<string> {
      const headers = new Headers(tokens[caller] ? { authorization: `Bearer ${tokens[caller]}` } : {});
      const response = await fetch(`${api.url}${path}?unknown=1`, { method, headers });
      await response.arrayBuffer();
      return [200, 400].includes(response.status) ? 'admitted' : String(response.status);
    }

    for (const [route, allowed] of ALLOWED) {
      const [given, path] = route.split(' ');
      const expected = CALLERS.map((caller) =>
        allowed.includes(caller) ? 'admitted' : caller === 'none' || caller === 'wrong' ? '401' : '403',
      );
      for (const method of given === 'GET' ? ['GET', 'HEAD'] : [given]) {
        const answers = await Promise.all(CALLERS.map((caller) => answerTo(caller, method, path)));
        expect({ method, path, answers }).toEqual({ method, path, answers: expected });
      }
    }
    await api.delete('/v1/hosts/walker');
  });

  test('another spelling of a path is no way past its role', async () => {
    const { member } = await newTeam(cluster.api, 'spellers');
    for (const [method, path, status] of [
      ['GET', '/%761/hosts', 403],
      ['POST', '/v1/instances/x/%6donitor', 403],
      ['POST', '/v1/hosts/sim-1/%63ordon', 403],
      ['POST', '/v1/instances/x/MONITOR', 404],
      ['GET', '/v1/hosts/', 403],
      ['GET', '/v1//hosts', 404],
    ] as const)
      expect([path, (await member.send(method, path)).status]).toEqual([path, status]);
  });
}
