import type { Root } from '#libs/domain';
import { RECOVERING } from './reasons';
import type { Rule } from './rule';

export const CLUSTER_RULES: readonly Rule<Root>[] = [
  (_root, { signals: { writeFault } }) => (writeFault === undefined ? null : `no change can be made: ${writeFault}`),
  (_root, { signals }) => (signals.monitorIsHeard ? null : 'no host-monitor is heard'),
  ({ recovering }) =>
    recovering ? `${RECOVERING}. If one is off for good, \`drover admin waive\` goes on without it` : null,
  ({ settings }) => (settings.failover ? null : 'the failover setting is off'),
  (_root, { signals: { revocationFault }, audience }) =>
    revocationFault !== undefined && audience.isAdmin
      ? `NATS may still admit revoked logins: ${revocationFault}`
      : null,
];
