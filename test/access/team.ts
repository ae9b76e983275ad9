import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { Api } from '../support/api';
import { ROOT } from '../support/program';

export type Team = Record<'member' | 'viewer' | 'accountant', Api>;

export const SIM = { driver: 'sim' };

export const tokenFor = async (admin: Api, request: object): Promise<Api> =>
  new Api(admin.url, (await admin.post('/v1/tokens', request)).token);

/** A new project, with a user of the same name who has a token for each role in it. */
export async function newTeam(admin: Api, name: string, quota: object = {}): Promise<Team> {
  await admin.post('/v1/projects', { name, quota });
  await admin.send('POST', '/v1/users', { name });
  const [member, viewer, accountant] = await Promise.all(
    ['member', 'viewer', 'accountant'].map((role) => tokenFor(admin, { user: name, role, project: name })),
  );
  return { member, viewer, accountant };
}

export const uploadCharm = (api: Api, example: string): Promise<any> =>
  api.post('/v1/charms', execFileSync('tar', ['-cz', '-C', join(ROOT, 'examples/charms', example), '.']));

export async function destroy(api: Api, ref: string): Promise<void> {
  await api.reaches((await api.delete(`/v1/instances/${ref}`)).id, 'destroyed');
}

/** As `METHOD /path`, with X for each parameter. */
export async function servedRoutes({ url }: Api): Promise<string[]> {
  const { paths } = await (await fetch(`${url}/openapi.json`)).json();
  return Object.entries<object>(paths).flatMap(([path, operations]) =>
    Object.keys(operations).map((method) => `${method.toUpperCase()} ${path.replace(/\{\w+\}/g, 'X')}`),
  );
}
