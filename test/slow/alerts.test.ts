// Runs the example alert rules in promtool. That their series are exported is for test/deploy/monitoring.test.ts to check.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parse, stringify } from 'yaml';
import { Program, ROOT } from '../support/program';

const RULES = join(ROOT, 'deploy', 'alerts.yml');
const dir = mkdtempSync(join(tmpdir(), 'drover-alerts-'));

// Installing the package would start a server.
beforeAll(() => execFileSync('sh', ['-ec', 'apt-get -qq download prometheus; dpkg-deb -x *.deb .'], { cwd: dir }));
afterAll(() => rmSync(dir, { recursive: true }));

/** A series, less `drover_`, and its value each minute as `START+STEP`. */
type Series = Record<string, string>;

const histogram = (name: string, slow: string): Series => ({
  [`${name}_bucket{le="1"}`]: '0+10',
  [`${name}_bucket{le="5"}`]: slow,
  [`${name}_bucket{le="+Inf"}`]: slow,
});

const HEALTHY: Series = {
  cluster_writable: '1+0',
  cluster_monitor_heard: '1+0',
  cluster_recovering: '0+0',
  cluster_revocation_failing: '0+0',
  manager_terms_total: '1+0',
  ...histogram('manager_commit_seconds', '0+10'),
  'manager_commands_total{outcome="crashed"}': '0+0',
  'follower_lag_events{follower="usage"}': '5+0',
  'follower_position{follower="usage"}': '0+100',
  'gateway_requests_total{status="200"}': '0+100',
  'gateway_requests_total{status="503"}': '0+1',
  ...histogram('event_loop_lag_seconds', '0+10'),
  certificate_expiry_timestamp_seconds: `${31 * 86_400}+0`,
  'hosts{state="down"}': '0+0',
  monitor_fences_total: '2+0',
  monitor_can_fence: '1+0',
  agent_orders_age_seconds: '2+0',
  'instances{state="running"}': '9+0',
  'instances{state="held"}': '0+0',
  'instances{state="pending"}': '0+0',
  'backups{state="done"}': '7+0',
  'backups{state="damaged"}': '0+0',
  'capacity{resource="memory_bytes"}': '100+0',
  'capacity_used{resource="memory_bytes"}': '80+0',
  'project_quota{project="web",resource="cores"}': '10+0',
  'project_used{project="web",resource="cores"}': '8+0',
};

const FAULTS: Record<string, Series> = {
  DroverUnseen: { cluster_writable: '_' },
  DroverCannotCommit: { cluster_writable: '0+0' },
  DroverNoMonitor: { cluster_monitor_heard: '0+0' },
  DroverRecovering: { cluster_recovering: '1+0' },
  DroverRevocationFailing: { cluster_revocation_failing: '1+0' },
  DroverLeaderChanging: { manager_terms_total: '1+1' },
  DroverSlowCommits: histogram('manager_commit_seconds', '0+11'),
  DroverCommandCrashed: { 'manager_commands_total{outcome="crashed"}': '0+1' },
  DroverFollowerStuck: { 'follower_position{follower="usage"}': '7+0' },
  DroverGatewayErrors: { 'gateway_requests_total{status="503"}': '0+10' },
  DroverProcessStalls: histogram('event_loop_lag_seconds', '0+11'),
  DroverCertificateExpiring: { certificate_expiry_timestamp_seconds: `${29 * 86_400}+0` },
  DroverHostDown: { 'hosts{state="down"}': '1+0' },
  DroverHostFenced: { monitor_fences_total: '0+1' },
  DroverCannotFence: { monitor_can_fence: '0+0' },
  DroverAgentUnanswered: { agent_orders_age_seconds: '0+60' },
  DroverInstancesStuck: { 'instances{state="held"}': '1+0' },
  DroverInstancesWaiting: { 'instances{state="pending"}': '1+0' },
  DroverBackupsBad: { 'backups{state="damaged"}': '1+0' },
  DroverMemoryScarce: { 'capacity_used{resource="memory_bytes"}': '95+0' },
  DroverQuotaNearlyUsed: { 'project_used{project="web",resource="cores"}': '10+0' },
};

async function expectFiring(series: Series, alerts: string[]): Promise<void> {
  const inputs = Object.entries(series).map(([name, values]) => ({ series: `drover_${name}`, values: `${values}x40` }));
  const check = {
    expr: 'count by (alertname) (ALERTS{alertstate="firing"})',
    eval_time: '40m',
    exp_samples: alerts.map((alert) => ({ labels: `{alertname="${alert}"}`, value: 1 })),
  };
  const tests = [{ interval: '1m', input_series: inputs, promql_expr_test: [check] }];
  writeFileSync(join(dir, 'test.yml'), stringify({ rule_files: [RULES], tests }));
  const promtool = new Program([join(dir, 'usr/bin/promtool'), 'test', 'rules', join(dir, 'test.yml')]);
  expect(await promtool.ended).toMatchObject({ status: 0, stderr: '' });
}

test('a healthy cluster fires no alert', () => expectFiring(HEALTHY, []));

const { groups } = parse(readFileSync(RULES, 'utf8'));

test.each<string>(groups.flatMap(({ rules }: any) => rules.map(({ alert }: any) => alert)))(
  '%s fires on its fault, alone',
  (alert) => expectFiring({ ...HEALTHY, ...FAULTS[alert] }, [alert]),
);
