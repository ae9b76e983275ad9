import type { Cluster } from '../cluster';
import { accept, type Decision, refuse } from '../decision';
import { differences } from '../differences';
import { streamOf } from '../entity';
import type { Settings } from './settings';

export type Configure = Readonly<{ settings: Partial<Settings> }>;

export function configure({ root }: Cluster, command: Configure): Decision {
  const stream = streamOf('cluster', root.id);
  const settings = differences(root.settings, command.settings);
  if (!settings) return accept([], [stream]);
  const { heartbeatMs, hostTimeoutMs } = { ...root.settings, ...settings };
  if (hostTimeoutMs <= heartbeatMs) {
    return refuse(
      'invalid',
      `hostTimeoutMs (${hostTimeoutMs}) must be more than heartbeatMs (${heartbeatMs}), or live hosts would seem silent`,
      settings.hostTimeoutMs === undefined ? 'heartbeatMs' : 'hostTimeoutMs',
    );
  }
  return accept([{ type: 'cluster.configured', stream, data: { settings } }], [stream]);
}
