import { createHash } from 'node:crypto';
import { type ClientRequest, request } from 'node:http';
import { Api } from '../support/api';
import type { TestCluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { once } from '../support/limit';
import { LiveStream } from '../support/stream';
import { newTeam, tokenFor } from './team';

const idOf = ({ token }: Api): string => token.split('.')[0];

/** Resolves once the gateway has read the headers. */
async function begin({ url, token }: Api, method: string, path: string): Promise<ClientRequest> {
  const headers = { authorization: `Bearer ${token}`, expect: '100-continue' };
  const begun = request(url + path, { method, headers, agent: false });
  await once(begun, 'continue');
  return begun;
}

export function tokens(cluster: TestCluster): void {
  const grant = { user: 'holder', role: 'member', project: 'holder' };

  beforeAll(async () => (await newTeam(cluster.api, 'holder')).member.running('watched'));

  const endings: Record<string, (holder: Api, user: string) => Promise<unknown>> = {
    revoked: (holder) => cluster.api.delete(`/v1/tokens/${idOf(holder)}`),
    disabled: (_holder, user) => cluster.api.patch(`/v1/users/${user}`, { disabled: true }),
    deleted: (_holder, user) => cluster.api.delete(`/v1/users/${user}`),
    expired: () => Promise.resolve(),
  };

  test.each(Object.keys(endings))('%s: its stream and its wait end, and it reads as wrong', async (user) => {
    const { api } = cluster;
    await api.post('/v1/users', { name: user });
    const expiresAt = user === 'expired' ? new Date(Date.now() + 4000).toISOString() : null;
    const holder = await tokenFor(api, { ...grant, user, expiresAt });
    const stream = (await LiveStream.open(holder, 'after=0')).read();
    expect(stream.response.statusCode).toBe(200);
    const wait = (await begin(holder, 'GET', '/v1/instances/watched?wait=stopped&timeout=3600')).end();
    const cut = once(wait, 'error');

    await endings[user](holder, user);
    expect(await cut).toMatchObject([{ code: 'ECONNRESET' }]);
    await eventually(() => expect(stream.response.destroyed).toBe(true));
    const answers = await Promise.all(
      [holder.token, `${idOf(holder)}.wrong`, 'wrong'].map((token) =>
        new Api(api.url, token).send('GET', '/v1/whoami'),
      ),
    );
    expect(answers.map(({ body }) => body)).toEqual(Array(3).fill({ ...answers[2].body, status: 401 }));
  });

  test('a change whose body comes after the revocation is not made', async () => {
    const { api } = cluster;
    const holder = await tokenFor(api, grant);
    const change = await begin(holder, 'PATCH', '/v1/instances/watched');
    await api.delete(`/v1/tokens/${idOf(holder)}`);
    const [response] = await once(change.end('{"priority": 7}'), 'response');
    expect(response.resume().statusCode).toBe(401);
    expect(await api.get('/v1/instances/watched?project=holder')).toMatchObject({ priority: 0 });
  });

  test('a user who is enabled again has their tokens back, and an admin can revoke the token in use', async () => {
    const { api } = cluster;
    const holder = await tokenFor(api, { ...grant, role: 'admin' });
    for (const disabled of [true, false]) {
      await api.patch('/v1/users/holder', { disabled });
      expect((await holder.send('GET', '/v1/whoami')).status).toBe(disabled ? 401 : 200);
    }
    expect(await holder.get('/v1/instances/watched')).toMatchObject({ project: 'holder' });
    expect(await holder.get('/v1/images/tiny?project=default')).toMatchObject({ project: 'default' });
    expect(await holder.delete(`/v1/tokens/${holder.token}`)).toMatchObject({ id: idOf(holder) });
    expect((await holder.send('GET', '/v1/whoami')).status).toBe(401);
  });

  test('a secret is shown once: not to a retry, in a list or an event, and the log has only its hash', async () => {
    const { api } = cluster;
    const create = () => api.send('POST', '/v1/tokens', { role: 'accountant' }, { 'idempotency-key': 'token' });
    const { token, nats, ...listed } = (await create()).body;
    expect(nats.creds).toContain('NKEY SEED');
    expect((await create()).body).toEqual(listed);
    expect((await api.get('/v1/tokens')).items).toContainEqual(listed);

    const secret = token.split('.')[1];
    const hash = createHash('sha256').update(secret).digest('base64url');
    const stored = JSON.stringify(await cluster.sql('SELECT * FROM events'));
    expect([stored.includes(secret), stored.includes(hash)]).toEqual([false, true]);
    const told = JSON.stringify(await api.events()) + cluster.up.stdout + cluster.up.stderr;
    expect([told.includes(secret), told.includes(hash)]).toEqual([false, false]);
  });
}
