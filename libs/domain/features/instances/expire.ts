import type { ReasonData } from '../../basics/reason';
import { describeMs } from '../../basics/text';
import { accept, type Cluster, type Decision } from '../../cluster';
import type { StepFact } from '../../entities/instance/events';
import type { Deadline, Instance } from '../../entities/instance/instance';
import { abortMigration } from '../runs/end-migration';
import { recovered, stepWithRun } from '../runs/with-run';
import { queued } from '../runs/without-run';

export type ExpireDeadline = Readonly<{ instance: string; setAfter: number }>;

export function expireDeadline(cluster: Cluster, command: ExpireDeadline): Decision {
  const instance = cluster.instances.get(command.instance);
  // The instance may have moved on since the monitor's timer fired.
  const deadline = instance?.deadline?.setAfter === command.setAfter && instance.deadline;
  const fact = deadline && afterDeadline(cluster, instance, deadline);
  return accept(fact ? [fact] : []);
}

function afterDeadline(cluster: Cluster, instance: Instance, { kind, ms }: Deadline): StepFact | null {
  const { run } = instance;
  const tooSlow = `it took more than ${describeMs(ms)}`;
  const stalled = `it made no progress for ${describeMs(ms)}`;
  const recover = (failure: ReasonData): StepFact | null => run && recovered(cluster, instance, run, failure);
  switch (kind) {
    case 'back-off':
      return queued(instance);

    case 'migration':
      return abortMigration(cluster, stalled)(instance);
    case 'pause':
    case 'unpause':
      return recover({ code: `${kind}-failed`, error: tooSlow });
    case 'suspend':
      return recover({ code: 'suspend-failed', error: stalled });
    case 'start':
    case 'shutdown':
      if (!run) return null;
      // The run may exist for all we know, so it keeps its room until the host says that it is gone.
      return stepWithRun(cluster, 'instance.overdue', instance, { run: { ...run, want: 'gone', overdue: kind } });
  }
}
