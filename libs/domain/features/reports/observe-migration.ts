// What the two hosts report of a migration. QEMU resumes a source by itself only if sending fails, and such a source
// never reports `sent`. So once both ends have spoken, neither run executes until the log decides.
import { Cluster } from '../../cluster';
import type { HostProfile } from '../../entities/host/host';
import type { StepFact } from '../../entities/instance/events';
import type { Instance, Run } from '../../entities/instance/instance';
import { endsRun, type RunReport } from '../../values/run-report';
import { abortMigration, progressed } from '../runs/end-migration';

/** `profile` came with the report, and `cluster` may not have it yet. */
export type Observation = Readonly<{ cluster: Cluster; report: RunReport; now: number; profile?: HostProfile }>;

export function observeSending(instance: Instance, run: Run, { cluster, report }: Observation): StepFact | null {
  const { transfer } = report;
  const { migration } = instance;
  if (migration?.phase !== 'sending' || transfer?.attempt !== migration.target.id) return null;
  if (transfer.state === 'failed')
    return abortMigration(cluster, transfer.reason ?? `${run.host} gave no reason`)(instance);
  return transfer.state === 'sent' && !migration.sent
    ? progressed(cluster, instance, run, { ...migration, sent: true })
    : null;
}

export function observeTarget(instance: Instance, { cluster, report }: Observation): StepFact | null {
  const { run, migration } = instance;
  if (!run || migration?.target.id !== report.run || migration.phase === 'queued') return null;
  if (endsRun(report))
    return abortMigration(cluster, report.reason ?? 'its run there ended', { targetHasEnded: true })(instance);
  const received = report.received === true;
  if (migration.phase === 'sending')
    return received && !migration.received ? progressed(cluster, instance, run, { ...migration, received }) : null;
  if (!report.listening) return null;
  const target = { ...migration.target, reportedAfter: cluster.position };
  const endpoint = report.listening;
  return progressed(cluster, instance, run, { ...migration, target, phase: 'sending', endpoint, received });
}
