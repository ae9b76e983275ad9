import { describeReason, type Root } from '#libs/domain';
import type { Rule } from './rule';

/** A smaller difference does no harm, and closes by itself within a day. */
const CLOCK_CONCERN_MS = 60_000;

const unconfirmedTokens: Rule<Root> = (_root, { cluster: { tokens, head }, audience }) => {
  if (!audience.isAdmin) return null;
  const { length } = [...tokens.values()].filter(
    ({ confirmed, expiresAt }) => !confirmed && (expiresAt ?? Infinity) > head.at,
  );
  if (length === 0) return null;
  const remedy = '`drover token list --unconfirmed` shows them. Confirm each with `drover token confirm`, or revoke it';
  return `tokens that do not work since the log was restored: ${length}. ${remedy}`;
};

const strayClock: Rule<Root> = (_root, { signals: { clockLeadMs = 0 } }) =>
  Math.abs(clockLeadMs) < CLOCK_CONCERN_MS
    ? null
    : `the log's time is ${clockLeadMs > 0 ? 'behind' : 'ahead of'} the cluster-manager's clock, so one of them has wrong dates. \`drover admin clock\` says what to do`;

export const CLUSTER_RULES: readonly Rule<Root>[] = [
  (_root, { signals: { writeFault } }) => (writeFault === undefined ? null : `no change can be made: ${writeFault}`),
  (_root, { signals }) => (signals.monitorIsHeard ? null : 'no host-monitor is heard'),
  (_root, { signals: { absent } }) =>
    absent?.includes('scheduler') ? 'no scheduler is heard, so nothing is placed' : null,
  (_root, { signals: { absent } }) =>
    absent?.includes('orchestrator') ? 'no orchestrator is heard, so groups, services and drains stand still' : null,
  (_root, { cluster: { backupPlans, jobs }, signals: { absent } }) =>
    absent?.includes('backup-worker') && (backupPlans.size > 0 || jobs.hasWorkerJobs)
      ? 'no backup-worker is heard, so backups and restores stand still'
      : null,
  ({ recovering }) =>
    recovering
      ? `${describeReason({ code: 'cluster-recovering' })}. If one is off for good, \`drover admin waive\` goes on without it`
      : null,
  ({ settings }) => (settings.failover ? null : 'the failover setting is off'),
  (_root, { signals: { revocationFault }, audience }) =>
    revocationFault !== undefined && audience.isAdmin
      ? `NATS may still admit revoked logins: ${revocationFault}`
      : null,
  unconfirmedTokens,
  strayClock,
];
