// What an admin can learn of a cluster that answers.
import type { AdminStatusView, DiagnosisView, DurabilityView, ForecastView, HostView } from '#libs/contract';
import { failure, type Finding, ok, orElse, skipped, someOf, warning } from './finding';

export type HostFacts = Pick<HostView, 'name' | 'state' | 'version' | 'fencingFault' | 'diskFreeMiB'>;

export type ClusterFacts = Readonly<{
  diagnosis: DiagnosisView;
  hosts: readonly HostFacts[];
  forecast: ForecastView;
  /** Before and after a wait for them to catch up. Null if they cannot be read. */
  followers: Readonly<{ before: AdminStatusView; after: AdminStatusView }> | null;
}>;

const SCARCE_MIB = 1024;

function judgeStandby(check: string, { standbys, awaitsStandby }: DurabilityView): Finding | false {
  const name = 'Set synchronous_standby_names in Postgres, and reload it.';
  const start = 'Start the standby, or clear synchronous_standby_names.';
  if (standbys === 0)
    return awaitsStandby && failure(check, 'commits wait for a standby, and none is connected', start);
  return (
    !awaitsStandby && warning(check, 'commits wait for no standby, so a promotion can lose acknowledged commands', name)
  );
}

function judgePostgres(postgres: DurabilityView | null): Finding[] {
  const check = 'postgres durability';
  if (!postgres)
    return [failure(check, 'Postgres does not answer the gateway', 'Start Postgres, or read its log for the cause.')];
  const { fsync, fullPageWrites, synchronousCommit, awaitsStandby } = postgres;
  const turnOn = (name: string): string => `Set ${name} = on in Postgres, and reload it.`;
  const troubles = [
    !fsync && failure(check, 'fsync is off, so a power cut can ruin the log', turnOn('fsync')),
    synchronousCommit === 'off' &&
      warning(
        check,
        'synchronous_commit is off; the manager overrides that, but a crash can lose what others have written',
        "Set synchronous_commit = on for drover's database and role, and restart the services.",
      ),
    !fullPageWrites &&
      warning(
        check,
        'full_page_writes is off, so on most file systems a power cut can ruin the log',
        turnOn('full_page_writes'),
      ),
    judgeStandby(check, postgres),
  ];
  const standby = awaitsStandby ? ', and wait for a standby' : '; there is no standby';
  return orElse(troubles, ok(check, `commits are flushed to disk${standby}`));
}

function judgeMonitor({ monitorHeard, storageFault }: DiagnosisView): Finding {
  const start = 'Start `drover serve host-monitor`, and see that it reaches NATS.';
  const mount = 'Mount the shared folder for every host-monitor, and name it in DROVER_SHARED_DIR.';
  if (!monitorHeard) return failure('monitor', 'no host-monitor is heard, so hosts get no orders', start);
  if (storageFault === null) return ok('monitor', 'it is heard, and can fence');
  return warning('monitor', `it cannot fence, so nothing fails over: ${storageFault}`, mount);
}

function judgeFollowers(followers: ClusterFacts['followers']): Finding[] {
  if (!followers) return [skipped('followers', 'their positions cannot be read while Postgres or NATS is away')];
  const { before, after } = followers;
  const behind = after.followers.filter(({ position }) => position < before.position);
  return orElse(
    behind.map(({ name, position }) => {
      const lag = `${name} is ${after.position - position} events behind`;
      const keeper = name === 'projections' ? 'the leading cluster-manager' : 'an accounting-sink';
      return before.followers.some((each) => each.name === name && each.position === position)
        ? warning('followers', `${lag}, and has not moved`, `See that ${keeper} runs, and read its log.`)
        : warning('followers', `${lag}, and moving`, 'Give it time. `drover admin status` shows how far it has come.');
    }),
    ok('followers', 'the projections, usage and the stream are up to date'),
  );
}

function judgeHosts(hosts: readonly HostFacts[], release: string): Finding[] {
  if (hosts.length === 0) return [warning('hosts', 'there are none', 'Add one with `drover host add NAME`.')];
  const about = (matching: readonly HostFacts[], kind: typeof warning, what: string, mend: string): Finding | false =>
    matching.length > 0 && kind('hosts', `${someOf(matching.map(({ name }) => name))}: ${what}`, mend);
  const inState = (wanted: HostFacts['state']): HostFacts[] => hosts.filter(({ state }) => state === wanted);
  const outdated = inState('up').filter(({ version }) => version !== release);
  const unfenceable = inState('up').filter(({ fencingFault }) => fencingFault !== null);
  const nearlyFull = inState('up').filter(({ diskFreeMiB }) => (diskFreeMiB ?? Infinity) < SCARCE_MIB);
  const example = `on ${unfenceable[0]?.name ?? ''}, ${unfenceable[0]?.fencingFault ?? ''}`;
  const upgrade = `Install drover ${release} there, and restart the agent. Its guests run on.`;
  const revive = 'Start its agent. If the machine is off for good, run `drover host fence NAME`.';
  const examine = 'Run `drover doctor --shared-dir DIR` there.';
  const troubles = [
    about(inState('down'), failure, 'silent', revive),
    about(inState('version-mismatch'), failure, `the agent does not work with drover ${release}`, upgrade),
    about(inState('fenced'), warning, 'fenced, and not back yet', 'Start its agent, or run `drover host remove NAME`.'),
    about(
      inState('new'),
      warning,
      'no agent has reported yet',
      '`drover host join-token NAME` prints the command to run there.',
    ),
    about(outdated, warning, `the agent's version is not ${release}`, upgrade),
    about(unfenceable, warning, `no ha instances can be taken (${example})`, examine),
    about(nearlyFull, warning, 'under 1 GiB of disk is free', 'Free some space, or move instances away.'),
  ];
  return orElse(troubles, ok('hosts', `${hosts.length} up, with drover ${release}`));
}

function judgeReach({ unreachableHosts, reachFault }: DiagnosisView): Finding {
  if (!reachFault) return ok('reach', 'the gateway had no trouble connecting to hosts');
  return failure(
    'reach',
    `${someOf(unreachableHosts)}: no consoles, screens or transfers (${reachFault})`,
    "Let the gateways through each host's firewall, or give its agent a --migration-address that they can reach.",
  );
}

function judgeFailover({ broken, unprotected, needsOperator }: ForecastView): Finding[] {
  const about = (stranded: ForecastView['broken'], what: string, mend: string): Finding | false => {
    const names = someOf(stranded.map(({ project, instance }) => `${project}/${instance}`));
    return stranded[0] ? warning('failover', `${names}: ${what} (${stranded[0].reason})`, mend) : false;
  };
  const addRoom = 'Add a host, or make room. `drover host forecast` says what is short.';
  const standBy = 'Mend that, or be ready to run `drover host fence NAME`.';
  const troubles = [
    about(broken, 'no other host could take over', addRoom),
    about(unprotected, 'ha is set, but not in force', 'Restart or migrate each.'),
    needsOperator !== null && warning('failover', `it would wait for an operator: ${needsOperator}`, standBy),
  ];
  return orElse(troubles, ok('failover', 'no ha instance would be lost with any one host'));
}

const RECOVERING = failure(
  'recovery',
  'the log was restored, and nothing is placed until every host has reported',
  'Start every agent. If a host is off for good, run `drover admin waive`.',
);

export const judgeCluster = ({ diagnosis, hosts, forecast, followers }: ClusterFacts): Finding[] => [
  ...(diagnosis.recovering ? [RECOVERING] : []),
  ...judgePostgres(diagnosis.postgres),
  judgeMonitor(diagnosis),
  ...judgeFollowers(followers),
  ...judgeHosts(hosts, diagnosis.version),
  judgeReach(diagnosis),
  ...judgeFailover(forecast),
  diagnosis.revocationFault === null
    ? ok('revocation', 'the gateway has had no trouble revoking NATS logins')
    : failure(
        'revocation',
        `NATS may still admit revoked logins: ${diagnosis.revocationFault}`,
        "See that NATS runs, with a configuration made from the gateway's DROVER_NATS_KEYS.",
      ),
];
