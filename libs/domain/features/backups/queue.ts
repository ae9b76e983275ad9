// When a job may begin. restic 0.14 cannot wait for a lock, so the log keeps apart the jobs that would meet at one.
import type { Reason } from '../../basics/reason';
import { isRefused } from '../../basics/refusal';
import type { Cluster } from '../../cluster';
import type { Job } from '../../entities/job/job';
import { isExclusiveKind } from '../../values/job-kind';
import { readyHostOf, sourceOf } from './source';

/** Each costs a host a process or a scratch file, and a part of its disks' speed. */
const MAX_EXPORTS = 8;

function needsStoreOf(job: Job, other: Job, store: string): boolean {
  if (!other.work.stores?.includes(store)) return false;
  // Copies that wait are done as one.
  return isExclusiveKind(job.kind) || isExclusiveKind(other.kind) || (job.kind === 'copy' && other.kind === 'copy');
}

function storeBlocker(job: Job, claimed: readonly Job[]): Reason | null {
  for (const store of job.work.stores ?? []) {
    const other = claimed.find((each) => needsStoreOf(job, each, store));
    if (other) return { code: 'waiting-for-store', store, job: other.id, kind: other.kind };
  }
  return null;
}

function planBlocker({ backupPlans }: Cluster, { kind, work }: Job, claimed: readonly Job[]): Reason | null {
  const plan = backupPlans.get(work.plan ?? '');
  if (!plan) return null;
  const { name, parallel } = plan;
  const running = claimed.filter((each) => each.kind === kind && each.work.plan === plan.id);
  return running.length < parallel ? null : { code: 'waiting-for-plan', plan: name, parallel };
}

function hostBlocker(cluster: Cluster, job: Job, claimed: readonly Job[]): Reason | null {
  const backup = job.kind === 'backup' ? cluster.backups.get(job.work.backups?.[0] ?? '') : undefined;
  const source = backup && sourceOf(cluster, backup);
  const ready = source && readyHostOf(cluster, source);
  if (ready && isRefused(ready)) return { code: 'waiting-to-back-up', why: ready.refusal.detail.split(';')[0] ?? '' };
  const host = ready?.name ?? job.host;
  const isFull = host !== null && claimed.filter((each) => each.host === host).length >= MAX_EXPORTS;
  return isFull ? { code: 'job-queued', host } : null;
}

/** What a job that no worker has waits for, other than a worker. */
export function blockerOf(cluster: Cluster, job: Job, claimed = cluster.jobs.claimed): Reason | null {
  if (cluster.root.recovering && (job.kind === 'backup' || job.kind === 'prune')) return { code: 'cluster-recovering' };
  return storeBlocker(job, claimed) ?? planBlocker(cluster, job, claimed) ?? hostBlocker(cluster, job, claimed);
}
