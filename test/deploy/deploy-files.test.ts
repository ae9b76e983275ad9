// The systemd units and docker-compose.yml. No systemd and no Docker engine runs them: their own tools check them, and
// each container is a machine of namespaces.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { eventually } from '../support/eventually';
import { type Machine, Site } from '../support/machines';
import { Lab } from '../support/namespaces';
import { Program, ROOT } from '../support/program';

const lab = new Lab();
const read = (path: string) => readFileSync(join(ROOT, path), 'utf8');
let site: Site;
let outside: Machine;

beforeAll(async () => {
  site = await Site.open(lab);
  outside = await site.add(1);
});
afterAll(() => lab.remove());

describe('the systemd units', () => {
  const UNITS = '/opt/drover/deploy/systemd';

  test('systemd-analyze has no remark on any, and does notice a misspelt setting', async () => {
    const units = readdirSync(join(ROOT, 'deploy', 'systemd')).map((name) => `${UNITS}/${name}`);
    const verify = 'systemd-analyze verify --recursive-errors=no';
    expect(await outside.sh(`${verify} ${units.join(' ')} 2>&1`)).toBe('');
    const misspelt = `sed s/KillMode/KilMode/ ${UNITS}/drover-agent.service >/tmp/bad.service; ${verify} /tmp/bad.service 2>&1 || true`;
    expect(await outside.sh(misspelt)).toContain('KilMode');
  });

  test.each(['drover@', 'drover-nats@', 'drover-up'])('%s is exposed by less than 2 of 10', async (unit) => {
    const report = await outside.sh(`systemd-analyze security --offline=true ${UNITS}/${unit}.service`);
    expect(Number(/Overall exposure level .*: ([\d.]+)/.exec(report)![1])).toBeLessThan(2);
  });

  test("the agent's has nothing that would end, limit or strand its guests", () => {
    const settings = read('deploy/systemd/drover-agent.service').match(/^\w+=.*/gm)!;
    expect(settings).toEqual(expect.arrayContaining(['KillMode=process', 'OOMPolicy=continue', 'TasksMax=infinity']));
    const harmful = /^(Private|Protect|Runtime|Memory|CPU|Dynamic|ExecStop|\w+Paths=|Root|Temporary|Mount)/;
    expect(settings.filter((line) => harmful.test(line))).toEqual([]);
  });

  test('the guests stop before the agent and the control plane, and never along with them', () => {
    const settingsOf = (unit: string) => read(`deploy/systemd/${unit}.service`).match(/^\w+=.*/gm)!;
    const guests = settingsOf('drover-guests');
    const after = guests.filter((line) => line.startsWith('After=')).flatMap((line) => line.split(/[= ]/));
    expect(after).toEqual(expect.arrayContaining(['drover-agent.service', 'drover-up.service', 'remote-fs.target']));
    expect(guests.filter((line) => /^(Requi|BindsTo|PartOf)/.test(line))).toEqual([]);
    expect(settingsOf('drover-agent')).toContain('Wants=drover-guests.service');
    for (const unit of ['drover@', 'drover-nats@']) expect(settingsOf(unit)).toContain('Before=drover-guests.service');
  });
});

describe('docker-compose.yml', () => {
  let services: Record<string, any>;

  async function configWith(env: NodeJS.ProcessEnv): Promise<Record<string, any>> {
    // A .env in the checkout must not count.
    writeFileSync(join(lab.dir, 'empty.env'), '');
    const compose = ['docker-compose', '--env-file', join(lab.dir, 'empty.env')];
    const outcome = await new Program([...compose, 'config'], { cwd: ROOT, env }).ended;
    expect(outcome).toMatchObject({ status: 0, stderr: '' });
    return parse(outcome.stdout).services;
  }

  const portsOf = (all: Record<string, any>): string[] => Object.values(all).flatMap(({ ports = [] }) => ports);

  beforeAll(async () => (services = await configWith({})));

  test('it publishes on loopback unless told otherwise', async () => {
    expect(portsOf(services)).toEqual(['127.0.0.1:7470:7470/tcp', '127.0.0.1:4222:4222/tcp']);
    const opened = await configWith({ DROVER_BIND: '10.0.0.1', DROVER_NAME: 'c1.example', DROVER_SHARED: '/mnt/nfs' });
    expect(portsOf(opened)).toEqual(['10.0.0.1:7470:7470/tcp', '10.0.0.1:4222:4222/tcp']);
    expect(opened.init.command).toContain('--alias=c1.example');
    expect(opened.gateway.environment.DROVER_HOST_NATS_URL).toBe('tls://c1.example:4222');
    expect(opened['host-monitor'].volumes).toContain('/mnt/nfs:/srv/drover:rw');
  });

  test('each image is a stage of the Dockerfile, for its user, from a base that names no registry', () => {
    const stages = read('Dockerfile')
      .split(/^FROM /m)
      .slice(1);
    for (const stage of stages) expect(stage).toMatch(/^[\w:-]+ AS /);
    for (const { build, user } of Object.values(services)) {
      expect(user).toMatch(/^[1-9]/);
      expect(stages.find((stage) => stage.includes(` AS ${build.target}\n`))).toContain(`\nUSER ${user}\n`);
    }
  });

  /** Gives it what its image has: the user, and the folders from which volumes take their owner. */
  async function createContainer(name: string, numbers: Record<string, number>): Promise<Machine> {
    const volumes: string[][] = services[name].volumes.map((volume: string) => volume.split(':'));
    const machine = await site.add(
      numbers[name],
      Object.fromEntries(volumes.map(([from, to]) => [to, site.folder(from)])),
    );
    const hosts = Object.entries(numbers).map(([other, number]) => `echo 10.0.0.${number} ${other} >>/etc/hosts`);
    const readOnly = volumes.filter(([, , mode]) => mode === 'ro').map(([, to]) => `mount -o remount,bind,ro ${to}`);
    const [, makeUser] = /^RUN (groupadd[^]*?)\n\n/m.exec(read('Dockerfile'))!;
    await machine.sh([...hosts, makeUser, ...readOnly].join('\n'));
    return machine;
  }

  function runIn(machine: Machine, { user, environment = {} }: any, command: string[]): Program {
    const [uid, gid] = user.split(':');
    const variables = Object.entries(environment).map(([name, value]) => `${name}=${value}`);
    const asUser = ['setpriv', `--reuid=${uid}`, `--regid=${gid}`, '--clear-groups', '--no-new-privs'];
    return machine.spawn([...asUser, 'env', ...variables, ...command]);
  }

  /** Resolves when it is healthy, or with no health check when it has succeeded. */
  async function start(machine: Machine, service: any): Promise<void> {
    const program = runIn(machine, service, [...service.entrypoint, ...(service.command ?? [])]);
    if (service.restart === 'no') return expect(await program.ended).toMatchObject({ status: 0 });
    // Asking from one shell costs less than entering the machine for each try.
    const poll = 'until "$@" >/dev/null 2>&1; do sleep 1; done';
    const health = runIn(machine, service, ['sh', '-c', poll, 'poll', ...service.healthcheck.test.slice(1)]);
    expect(await Promise.race([program.ended, health.ended.then(({ status }) => status)])).toBe(0);
  }

  async function publish(mapping: string, container: Machine): Promise<void> {
    const [address, outer, inner] = mapping.split(/[:/]/);
    const relay = `net.createServer((near) => {
      const far = net.connect(${inner}, '${container.address}');
      stream.pipeline(near, far, near, () => undefined);
    }).listen(${outer}, '${address}', () => console.log('listening'))`;
    await outside.spawn(['node', '-e', relay]).prints(/listening/);
  }

  test('its commands and settings make a healthy cluster, which a host joins through the published ports', async () => {
    const names = Object.keys(services);
    const numbers = Object.fromEntries(names.map((name, index) => [name, 10 + index]));
    const containers = Object.fromEntries(
      await Promise.all(names.map(async (name) => [name, await createContainer(name, numbers)] as const)),
    );
    const started: Record<string, Promise<void>> = {};
    const up = (name: string): Promise<void> =>
      (started[name] ??= Promise.all(Object.keys(services[name].depends_on ?? {}).map(up)).then(() =>
        start(containers[name], services[name]),
      ));
    await Promise.all(names.map(up));
    await Promise.all(
      names.flatMap((name) => (services[name].ports ?? []).map((port: string) => publish(port, containers[name]))),
    );

    const [ca, token] = await Promise.all(
      ['ca.pem', 'admin-token'].map((name) => containers.gateway.sh(`cat /etc/drover/${name}`)),
    );
    expect(await containers.gateway.sh('find /etc/drover /var/lib/drover -name ca.key')).toBe('');
    await outside.sh(
      `echo '${ca}' >/tmp/ca.pem; echo '${token}' | drover login https://localhost:7470 --ca /tmp/ca.pem`,
    );
    const { joinToken } = JSON.parse(await outside.sh('drover host register host1 --json'));
    await outside.spawn(['drover', 'agent', '--driver', 'sim', '--join', joinToken]).prints(/is ready/);
    const create = 'drover instance create web-1 --driver sim --memory 128M --timeout 2m --json';
    expect(JSON.parse(await outside.sh(create))).toMatchObject({ state: 'running', host: 'host1' });
    await eventually(() => containers['host-monitor'].sh('test -s /srv/drover/fencing/storage-id'));
    await outside.sh('drover store create vault --url /srv/backups; drover backup create --control-plane');
    expect(await containers['backup-worker'].sh('ls /srv/backups/snapshots')).toMatch(/^\w{64}$/m);
  });
});
