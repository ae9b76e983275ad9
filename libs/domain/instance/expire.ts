import type { Cluster } from '../cluster';
import { accept, type Decision } from '../decision';
import { hostedStep } from './hosted';
import { queued } from './unhosted';

export type ExpireDeadline = Readonly<{ instance: string; setAfter: number }>;

export function expireDeadline(cluster: Cluster, command: ExpireDeadline): Decision {
  const instance = cluster.instances.get(command.instance);
  // The instance may have moved on since the monitor's timer fired.
  if (instance?.deadline?.setAfter !== command.setAfter) return accept([]);
  const { run, deadline } = instance;
  if (!run || deadline.kind === 'back-off') return accept([queued(instance)]);
  // The run may exist for all we know, so it keeps its room until the host says that it is gone.
  const doomed = { ...run, want: 'gone', overdue: deadline.kind } as const;
  return accept([hostedStep(cluster, 'instance.overdue', instance, { run: doomed })]);
}
