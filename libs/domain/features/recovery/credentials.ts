// Any token may have been revoked in the events that the log has lost, or its user disabled, and any join token used.
// So none of them is honoured in a new generation. An admin confirms the tokens, and hands out new join tokens.
import type { Cluster, ClusterFact } from '../../cluster';
import { hostFact } from '../../entities/host/host';
import { tokenFact } from '../../entities/token/token';

export const distrustCredentials = ({ tokens, hosts }: Cluster): ClusterFact[] => [
  ...[...tokens.values()].filter(({ confirmed }) => confirmed).map((token) => tokenFact('token.suspended', token)),
  ...[...hosts.values()].filter(({ secrets }) => secrets.invitation).map((host) => hostFact('host.uninvited', host)),
];
