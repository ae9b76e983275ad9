import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { TestCluster } from '../support/cluster';
import { DROVER, Program } from '../support/program';
import { newTeam, SIM, uploadCharm } from './team';

export function commandLine(cluster: TestCluster): void {
  const home = join(cluster.scratch, 'config');

  /** As somebody who has nothing but their contexts. `typed` is its standard input. */
  const run = (line: string, typed = '', env: NodeJS.ProcessEnv = {}) =>
    new Program(['sh', '-c', 'printf %s "$TYPED" | "$@"', 'sh', DROVER, ...line.split(' ')], {
      env: { XDG_CONFIG_HOME: home, XDG_DATA_HOME: home, TYPED: typed, ...env },
    }).ended;

  async function ok(line: string, typed?: string, env?: NodeJS.ProcessEnv): Promise<string> {
    const outcome = await run(line, typed, env);
    expect(outcome).toMatchObject({ status: 0 });
    return outcome.stdout;
  }

  async function fails(line: string, typed?: string, env?: NodeJS.ProcessEnv): Promise<string> {
    const outcome = await run(line, typed, env);
    expect(outcome).toMatchObject({ status: 1 });
    return outcome.stderr;
  }

  test('an admin makes a team, whose member logs in, works within its quota, and is shut out again', async () => {
    const { url, token } = cluster.api;
    expect(await fails(`login ${url}`, 'wrong')).toContain('the token is not valid');
    expect(await ok(`login ${url} --name root`, `${token}\r\n`)).toContain('You are admin, as admin.');
    await ok('project create lab --instances 1 --cores 4');
    await ok('user create ann');
    const anns = await ok('token create --user ann --role member --project lab --expires 1d');

    expect(await ok(`login ${url}/ --name lab`, anns)).toMatch(/You are ann, as member in lab, until 2/);
    expect(await ok('context list')).toMatch(/^root +http.*\nlab \(current\) +http/m);
    expect(await ok('vm create web --image tiny --driver sim')).toContain('web is running');
    expect(await fails('vm create more --driver sim')).toMatch(/lab may have 1 instances[^]*have an admin raise/);
    expect(await ok('status')).toMatch(/^Project:? +lab\nInstances:? +1 running \(at most 1\)\nCores:? +1 of 4\n/m);
    expect(await fails('vm migrate web --to nope')).toBe('error: --to: there is no host "nope"\n');

    await ok(`token revoke ${anns.trim()} --context root`);
    expect(await fails('whoami')).toContain('Check the token in the context lab.');
    await ok(`login ${url} --context spare`, token);
    expect(await ok('logout', '', { DROVER_CONTEXT: 'lab' })).toContain('lab is forgotten');
    expect(await ok('logout')).toContain('spare is forgotten');
    expect(readFileSync(join(home, 'drover/contexts.json'), 'utf8')).not.toContain(anns.trim());
    const used = await run('context use root', '', { DROVER_DIR: cluster.dir });
    expect(used).toMatchObject({ status: 0, stderr: expect.stringContaining('DROVER_DIR is set') });
    expect(await ok('whoami')).toBe(`admin, as admin, at ${url}\n`);
  });

  test('a viewer and an accountant get what they may read', async () => {
    const { member, viewer, accountant } = await newTeam(cluster.api, 'readers');
    await uploadCharm(member, 'db');
    await member.post('/v1/services', { charm: 'db', template: SIM });
    await member.reaches('db-0', 'running');
    const [asViewer, asAccountant] = [viewer, accountant].map(({ url, token }) => ({
      DROVER_URL: url,
      DROVER_TOKEN: token,
    }));
    expect(await ok('status', '', asViewer)).toMatch(/^Project:? +readers$[^]*^db\/0 /m);
    expect(await fails('service config db motto', '', asViewer)).toContain('a viewer is not shown them');
    expect(await run('group list', '', asViewer)).toMatchObject({ status: 0, stderr: 'No groups.\n' });
    expect(await ok('status', '', asAccountant)).toMatch(/^Cluster.*\nLog/);
    expect(await ok('usage', '', asAccountant)).toContain('readers');
    expect(await ok('events', '', asAccountant)).toContain('service.deployed');
  });
}
