// docker-compose.yml on a Docker engine, with the images that docker-images.sh built. The engine's machine has only Docker,
// so `drover` and `curl` run here, as on another machine of the network.
import { createReadStream, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parse, stringify } from 'yaml';
import { once } from '../support/limit';
import { Program, ROOT } from '../support/program';
import { LAB, Machine, outside, SLOW_MS } from './support/machine';

const machine = new Machine('docker', 20, { memory: '3G' });
const GATEWAY = `https://${machine.address}:7470`;
const HERE = join(LAB, 'docker-user');

/** Debian 12 has Compose 1.29, under another name. This variable may name a program of version 2 to use instead. */
const PLUGIN = process.env.DROVER_LAB_COMPOSE;
const COMPOSE = PLUGIN ? 'docker compose' : 'docker-compose';

const read = (path: string) => readFileSync(join(ROOT, path), 'utf8');
const services: Record<string, any> = parse(read('docker-compose.yml'), { merge: true }).services;
const SERVERS = Object.keys(services).filter((name) => name !== 'init');

const shell = (script: string): string[] => [
  ...['env', '-C', HERE, `XDG_CONFIG_HOME=${HERE}`, 'bash', '-e', '-o', 'pipefail', '-c'],
  `drover() { '${ROOT}/bin/drover.js' "$@"; }\n${script}`,
];
const here = (script: string) => outside(...shell(script));
const drover = async (args: string) => JSON.parse(await here(`drover ${args} --json`));
const get = (path: string) => here(`curl -fsS --cacert ca.pem ${GATEWAY}${path}`);

/** The images are built already, since the machine has no route out. */
const there = (script: string) =>
  machine.sh(`cd drover\n${script.replaceAll('docker compose', COMPOSE).replace('--build', '--no-build')}`);

/** Under emulation the checks alone would take all of the processor. Their commands stay as they are. */
const SLOW_CHECKS = { healthcheck: { interval: '45s', timeout: '120s', start_period: '20m' } };

/** Plain HTTP, since the machine deciphers SSH slowly. */
async function pipeInto(script: string, file: string): Promise<void> {
  const server = createServer((_, response) => createReadStream(file).pipe(response));
  await once(server.listen(0, '10.0.0.254'), 'listening');
  const { port } = server.address() as AddressInfo;
  await machine.sh(`curl -fsS http://10.0.0.254:${port} | ${script}`).finally(() => server.close());
}

async function installImages(): Promise<void> {
  await machine.sh('systemctl start docker');
  await pipeInto('docker load', join(LAB, 'docker-images.tar'));
  if (PLUGIN) await pipeInto('install -D /dev/stdin .docker/cli-plugins/docker-compose', PLUGIN);
  const tags = Object.entries(services).map(
    ([name, { build }]) => `docker tag drover-lab/${build.target} drover${PLUGIN ? '-' : '_'}${name}`,
  );
  await machine.sh(tags.join('\n'));
}

async function writeProject(): Promise<void> {
  const files = {
    'docker-compose.yml': read('docker-compose.yml'),
    'docker-compose.override.yml': stringify({
      services: Object.fromEntries(SERVERS.map((name) => [name, SLOW_CHECKS])),
    }),
    '.env': `DROVER_BIND=${machine.address}\nDROVER_NAME=${machine.address}\nCOMPOSE_HTTP_TIMEOUT=600\n`,
  };
  await machine.sh('mkdir -p drover');
  for (const [name, text] of Object.entries(files)) {
    writeFileSync(join(HERE, name), text);
    await machine.copy(join(HERE, name), `drover/${name}`);
  }
}

async function containers(): Promise<Record<string, any>> {
  const all: any[] = JSON.parse(await machine.sh('docker inspect $(docker ps --all --quiet)'));
  return Object.fromEntries(all.map((each) => [each.Config.Labels['com.docker.compose.service'], each]));
}

/** Asking is dear too, so it asks seldom. */
async function allHealthy(): Promise<void> {
  for (const began = Date.now(); ; await sleep(20_000)) {
    const all = await containers();
    const late = SERVERS.filter((name) => all[name].State.Health.Status !== 'healthy');
    if (late.length === 0) return;
    if (Date.now() - began > SLOW_MS) throw new Error(await there(`docker compose logs --tail 20 ${late.join(' ')}`));
  }
}

/** What a `docker` command prints there goes to the rest of its line here. */
async function runGuideLine(line: string): Promise<void> {
  const [, docker, rest] = /^(docker [^|>]*)?(.*)$/.exec(line.replaceAll('localhost', machine.address))!;
  if (docker) writeFileSync(join(HERE, 'printed'), await there(docker));
  await here(docker ? `cat printed ${rest}` : rest);
}

const [UP, ...LOG_IN] = /^## Docker Compose\n[^]*?^```sh\n([^]*?)\n```/m
  .exec(read('docs/how-to/deploy.md'))![1]
  .split('\n');

let agent: Program | undefined;

beforeAll(async () => {
  mkdirSync(HERE, { recursive: true });
  await machine.rack();
  await installImages();
  await writeProject();
});

afterAll(async () => {
  await agent?.stop('SIGKILL');
  await machine.remove();
});

test("the guide's first command makes every container healthy, with no restart", async () => {
  await runGuideLine(UP);
  await allHealthy();
  const all = await containers();
  expect(Object.keys(all).sort()).toEqual(Object.keys(services).sort());
  expect(all.init.State).toMatchObject({ Status: 'exited', ExitCode: 0 });
  expect(SERVERS.filter((name) => all[name].RestartCount > 0)).toEqual([]);
});

test("no container has root, a capability, a root folder that it can write, or the authority's key", async () => {
  const all = await containers();
  expect(all.init).toMatchObject({ Config: { User: '7470:7470' }, HostConfig: { ReadonlyRootfs: true } });
  for (const name of SERVERS) {
    const seen = await machine.sh(`cd /proc/${all[name].State.Pid}; cat status mounts; ls root/{etc,var/lib}/drover`);
    expect(seen).toMatch(/^Uid:(\t7470){4}$/m);
    expect(seen).toMatch(/^CapBnd:\t0+$/m);
    expect(seen).toMatch(/^NoNewPrivs:\t1$/m);
    expect(seen).toMatch(/^\S+ \/ \S+ ro,/m);
    expect(seen).toMatch(/^\S+ \/etc\/drover \S+ ro,/m);
    expect(seen.match(/^ca\.\w+$/gm)).toEqual(['ca.pem']);
  }
});

test("the guide's other commands log in and upload an image", async () => {
  for (const line of LOG_IN) await runGuideLine(line);
  expect(await drover('image show tiny')).toMatchObject({ name: 'tiny' });
});

test('the gateway serves the dashboard, /docs and the schema of events, with their files', async () => {
  for (const page of ['/', '/docs']) {
    const files = [...(await get(page)).matchAll(/(?:src|href)=["']\.?(\/[^"']+\.(?:js|css))["']/g)];
    expect(files.length).toBeGreaterThan(1);
    for (const [, file] of files) expect(await get(file)).not.toBe('');
  }
  const token = await there('docker compose exec -T gateway cat /etc/drover/admin-token');
  writeFileSync(join(HERE, 'header'), `Authorization: Bearer ${token}`);
  expect(JSON.parse(await get('/v1/events/schema --header @header'))).toEqual(
    JSON.parse(read('docs/events.schema.json')),
  );
});

test('a host joins through the published ports, and runs an instance', async () => {
  await drover('settings set hostTimeoutMs=90s leaseMs=120s');
  const { joinToken } = await drover('host add host1');
  const command = [join(ROOT, 'bin/drover.js'), 'agent', '--driver', 'sim', '--dir', join(HERE, 'agent')];
  agent = new Program(command, { env: { DROVER_JOIN_TOKEN: joinToken } });
  await agent.prints(/is ready/);
  const created = await drover('instance create web-1 --driver sim --memory 128M --timeout 5m');
  expect(created).toMatchObject({ state: 'running', host: 'host1' });
  await there('docker compose exec -T host-monitor test -s /srv/drover/fencing/storage-id');
});

test('`down` and `up` keep the log, the login and the host', async () => {
  const history = () => here('drover events --after 0 --limit 1000 --json');
  const before = JSON.parse(await history()).items;
  expect(before).toContainEqual(expect.objectContaining({ type: 'drover.instance.running' }));

  await there('docker compose down --timeout 120');
  expect(await machine.sh('docker ps --all --quiet')).toBe('');
  await runGuideLine(UP);
  await allHealthy();

  expect(JSON.parse(await history()).items.slice(0, before.length)).toEqual(before);
  const created = await drover('instance create web-2 --driver sim --memory 128M --timeout 5m');
  expect(created).toMatchObject({ state: 'running', host: 'host1' });
});
