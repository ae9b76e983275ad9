import { chmodSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { createAuthority, issueCertificate, SERVER_DAYS } from '#libs/certificates';
import { Client } from '#libs/client';
import { routes } from '#libs/contract';
import { Api } from '../support/api';
import { sharedCluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { drover, type Program, ROOT } from '../support/program';

const AGENT_TOKEN = 'a-token-for-scraping-agents';
const DAY_MS = 86_400_000;

const cluster = sharedCluster(['--sim-hosts', '1', '--sim-cores', '4']);
const file = (name: string) => join(cluster.scratch, name);
let ca: string;
let agent: Program;
let agentApi: Api;
/** A process with a gateway, whose certificate is about to expire, and one without. */
let urls: { gateway: string; standby: string };

function start(args: string[], env: NodeJS.ProcessEnv): Program {
  const program = drover(args, env);
  cluster.onRemove(() => program.stop('SIGKILL'));
  return program;
}

const serviceEnv = () => ({
  DROVER_DATABASE_URL: cluster.file.databaseUrl,
  DROVER_NATS_URL: cluster.file.nats.url,
  DROVER_NATS_CREDS: cluster.file.nats.credsFile,
  DROVER_ADMIN_TOKEN: cluster.file.token,
  DROVER_DIR: cluster.dir,
  DROVER_TLS_CERT: file('cert.pem'),
  DROVER_TLS_KEY: file('key.pem'),
});

const seriesIn = (text: string): Record<string, number> =>
  Object.fromEntries([...text.matchAll(/^(\w.*) (\S+)$/gm)].map(([, name, value]) => [name, Number(value)]));

const scrape = async (api = cluster.api) => seriesIn(await api.get('/metrics'));

const scrapeOverTls = async (url: string, token = cluster.file.token) =>
  seriesIn(await new Client({ url, token, ca }).call(routes.metrics));

const shows = (series: object, api = cluster.api) =>
  eventually(async () => expect(await scrape(api)).toMatchObject(series));

const tokenFor = async (request: object): Promise<string> => (await cluster.api.post('/v1/tokens', request)).token;

beforeAll(async () => {
  const authority = await createAuthority();
  const past = jest.spyOn(Date, 'now').mockReturnValue(Date.now() - (SERVER_DAYS - 10) * DAY_MS);
  const { cert, key } = await issueCertificate(authority, ['127.0.0.1']).finally(() => past.mockRestore());
  ca = authority.cert;
  for (const [name, text] of Object.entries({ ca, cert, key }))
    writeFileSync(file(`${name}.pem`), text, { mode: 0o600 });

  const { joinToken } = await cluster.api.post('/v1/hosts', { name: 'h1' });
  const flags = ['--driver', 'sim', '--cores', '2', '--dir', file('h1'), '--metrics-listen', '127.0.0.1:0'];
  agent = start(['agent', '--join', joinToken, ...flags], { DROVER_METRICS_TOKEN: AGENT_TOKEN });
  const [[, gateway], [, standby]] = await Promise.all([
    start(['serve', 'gateway'], { ...serviceEnv(), DROVER_LISTEN: '127.0.0.1:0' }).prints(/"url":"([^"]+)"/),
    start(['serve', 'cluster-manager'], { ...serviceEnv(), DROVER_METRICS_LISTEN: '127.0.0.1:0' }).prints(
      /"metrics":"([^"]+)\/metrics"[^]*standing by/,
    ),
    agent.prints(/is ready/),
  ]);
  urls = { gateway, standby };
  agentApi = new Api(await eventually(() => /"metrics":"([^"]+)\/metrics"/.exec(agent.stderr)![1]), AGENT_TOKEN);
  await cluster.api.post('/v1/projects', { name: 'shop', quota: { instances: 7, memoryMiB: 4096 } });
});

describe('metrics', () => {
  test('they count what was done, by labels that no caller chose', async () => {
    const { api } = cluster;
    const request = { name: 'private-name', driver: 'sim', cores: 1, memoryMiB: 128 };
    await api.post('/v1/instances?project=shop', { ...request, count: 7 });
    expect((await api.send('POST', '/v1/instances?project=shop', request)).body.code).toBe('quota-exceeded');
    for (const path of ['/private-name', '/v1/private-name', '/v1/instances/private-name']) await api.send('GET', path);
    await api.send('POST', '/v1/instances/private-name/private-name');

    await shows({
      'drover_hosts{state="up"}': 2,
      'drover_instances{state="running"}': 6,
      'drover_instances{state="pending"}': 1,
      'drover_capacity{resource="cores"}': 6,
      'drover_capacity_used{resource="memory_bytes"}': 6 * 128 * 2 ** 20,
      'drover_project_used{project="shop",resource="instances"}': 7,
      'drover_project_quota{project="shop",resource="memory_bytes"}': 2 ** 32,
      'drover_follower_lag_events{follower="projections"}': 0,
      'drover_follower_lag_events{follower="usage"}': 0,
      'drover_follower_lag_events{follower="stream"}': 0,
      drover_cluster_writable: 1,
      drover_cluster_monitor_heard: 1,
      drover_manager_leading: 1,
      'drover_manager_refusals_total{code="quota-exceeded"}': 1,
      'drover_scheduler_proposals_total{outcome="done"}': 6,
      drover_scheduler_waiting: 1,
      'drover_agent_runs{state="running"}': 4,
      'drover_gateway_requests_total{route="GET /v1/instances/:ref",status="404"}': 1,
      'drover_gateway_requests_total{route="other",status="404"}': 3,
    });
    const position = await api.position();
    await shows({
      drover_replica_position: position,
      drover_manager_batch_events_sum: position,
      drover_sink_usage_position: position,
      drover_sink_stream_position: position,
    });
    await shows({ 'drover_agent_runs{state="running"}': 2 }, agentApi);
    expect((await scrape()).drover_monitor_heartbeats_total).toBeGreaterThan(2);
    const { stdout } = await cluster.cli('metrics');
    expect(stdout).toContain('drover_hosts{state="up"} 2\n');
    expect(stdout).not.toContain('private-name');
  });

  test('a service admits admins and accountants of all projects, and an agent its own token', async () => {
    const accountant = await tokenFor({ role: 'accountant' });
    const confined = await tokenFor({ role: 'accountant', project: 'shop' });
    const member = await tokenFor({ role: 'member', project: 'shop' });
    await eventually(() => expect(scrapeOverTls(urls.standby, member)).rejects.toThrow('HTTP 403'));
    await expect(scrapeOverTls(urls.standby, confined)).rejects.toThrow('HTTP 403');
    await expect(scrapeOverTls(urls.standby, AGENT_TOKEN)).rejects.toThrow('HTTP 401');
    expect(await scrapeOverTls(urls.standby, accountant)).toMatchObject({ drover_manager_leading: 0 });

    const statusOf = async (url: string, token: string, path = '/metrics') =>
      (await new Api(url, token).send('GET', path)).status;
    expect(await statusOf(cluster.api.url, accountant)).toBe(200);
    expect(await statusOf(cluster.api.url, confined)).toBe(403);
    expect(await statusOf(agentApi.url, accountant)).toBe(401);
    expect(await statusOf(agentApi.url, '')).toBe(401);
    expect(await statusOf(agentApi.url, '', '/healthz')).toBe(200);
  });

  test('a bad setting stops a process at its start', async () => {
    const stopped = (cause: RegExp) => ({ status: 1, stderr: expect.stringMatching(cause) });
    const agentOn = (address: string, env = {}) =>
      start(['agent', '--dir', file('none'), '--metrics-listen', address], env).ended;
    expect(await agentOn('127.0.0.1:0')).toMatchObject(stopped(/DROVER_METRICS_TOKEN is not set/));
    expect(await agentOn('0.0.0.0:0', { DROVER_METRICS_TOKEN: AGENT_TOKEN })).toMatchObject(
      stopped(/--metrics-listen is beyond loopback/),
    );
  });

  test('every series that an alert rule or the manual names is exported, and the manual names them all', async () => {
    const exported = Object.keys({ ...(await scrape()), ...(await scrapeOverTls(urls.standby)) });
    const { groups } = parse(readFileSync(join(ROOT, 'deploy', 'alerts.yml'), 'utf8'));
    const expressions: string[] = groups.flatMap(({ rules }: any) => rules.map(({ expr }: any) => expr));
    for (const expression of expressions) {
      const selectors = [...expression.matchAll(/(drover_\w+)(?:\{(\w+)=(~?)"([^"]+)"\})?/g)];
      expect(selectors).not.toEqual([]);
      for (const [, name, label, , value] of selectors) {
        // No request has to fail for its status to be a label.
        const values = label === 'status' ? ['200'] : (value?.split('|') ?? [undefined]);
        for (const each of values)
          expect(exported).toContainEqual(expect.stringMatching(`^${name}${each ? `{.*${label}="${each}"` : '\\b'}`));
      }
    }
    const manual = readFileSync(join(ROOT, 'docs', 'reference', 'metrics.md'), 'utf8');
    const families = exported.map((series) => series.replace(/(_bucket|_sum|_count)?(\{.*)?$/, ''));
    const listed = [...manual.matchAll(/`((?:drover|process|nodejs)_\w+)/g)].map(([, name]) => name);
    expect(new Set(listed)).toEqual(new Set(families));
  });
});

describe('drover doctor', () => {
  async function doctor(flags: string[], env: NodeJS.ProcessEnv = { DROVER_DIR: cluster.dir }) {
    const { status, stdout } = await drover(['doctor', '--json', ...flags], { XDG_CONFIG_HOME: file('config'), ...env })
      .ended;
    const report = JSON.parse(stdout);
    const lines = [...report.machine, ...report.cluster].map((each) => `${each.status} ${each.check}: ${each.detail}`);
    return { status, text: lines.join('\n') };
  }

  test('a sound cluster passes, and a certificate near its end is a warning', async () => {
    const own = await doctor([]);
    expect(own.text).not.toMatch(/^failure/m);
    for (const check of [
      'postgres',
      'qemu-system-x86_64',
      'watchdog',
      'secrets',
      'commits',
      'postgres durability',
      'hosts',
    ])
      expect(own.text).toContain(`ok ${check}: `);
    expect(own.text).toMatch(/shared folder: \S+ (takes direct|has only)/);
    expect(readdirSync(join(cluster.dir, 'shared')).filter((name) => name.startsWith('.trial'))).toEqual([]);
    expect(own.status).toBe(0);

    const env = { DROVER_URL: urls.gateway, DROVER_TOKEN: cluster.file.token, DROVER_CA_FILE: file('ca.pem') };
    expect(await doctor(['--for', 'client'], env)).toMatchObject({
      status: 0,
      text: expect.stringMatching(/^warning tls: the certificate expires on/m),
    });
  });

  test('it finds a silent host, a lax setting of Postgres, a wrong mount and a readable key', async () => {
    await cluster.api.patch('/v1/settings', { heartbeatMs: 500, hostTimeoutMs: 3000 });
    await agent.stop('SIGKILL');
    await cluster.sql('ALTER ROLE CURRENT_USER SET synchronous_commit = off');
    await cluster.sql(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'drover'`);
    await shows({ 'drover_hosts{state="down"}': 1 });
    mkdirSync(file('bare'));
    chmodSync(cluster.scratch, 0o711);
    chmodSync(file('key.pem'), 0o644);

    const env = { DROVER_DIR: cluster.dir, DROVER_TLS_KEY: file('key.pem') };
    const { status, text } = await doctor(['--for', 'client', '--shared-dir', file('bare')], env);
    expect(text).toMatch(/^failure hosts: h1: silent/m);
    expect(text).toMatch(/^warning postgres durability: synchronous_commit is off/m);
    expect(text).toMatch(/^failure shared folder: .* is not this cluster's/m);
    expect(text).toMatch(/^failure secrets: other users can read .*key.pem/m);
    expect(status).toBe(1);
  });

  test('with Postgres frozen it says that nothing commits, and so do the metrics', async () => {
    await cluster.signal('postgres', 'SIGSTOP');
    const [{ status, text }, series] = await Promise.all([doctor(['--for', 'client']), scrape()]).finally(() =>
      cluster.signal('postgres', 'SIGCONT'),
    );
    expect(text).toMatch(/^failure commits: no change can be made/m);
    expect(text).toMatch(/^failure postgres durability: Postgres does not answer/m);
    expect(status).toBe(1);
    expect(series).toMatchObject({ drover_cluster_writable: 0, 'drover_hosts{state="down"}': 1 });
    expect(Object.keys(series)).not.toContain('drover_follower_position{follower="usage"}');
  });
});
