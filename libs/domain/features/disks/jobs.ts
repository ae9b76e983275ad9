// Work that a host does on an instance's disks: snapshots, and copying them out.
import { isRefused, refuse, type Refused, refuseFor } from '../../basics/refusal';
import type { Cluster, Context } from '../../cluster';
import { takesNoInstances } from '../../entities/host/host';
import { type Host, usableFeatures } from '../../entities/host/host';
import { type EventDetails, sameStateStep, type StepFact, type StepType } from '../../entities/instance/events';
import { disksOf } from '../../entities/instance/files';
import {
  type Instance,
  type InstanceState,
  type InstanceStatus,
  type Job,
  type Snapshot,
  withHost,
} from '../../entities/instance/instance';
import type { Transition } from '../../entities/instance/steps';
import { ROOT_DISK } from '../../values/instance-spec';
import type { Freeze, JobReport } from '../../values/run-report';
import { aboutInstance, busyDisks, wrongState } from '../instances/find';

type SnapshotRef = Readonly<{ snapshot: string }>;
type Capture = Readonly<{ rootOnly: boolean }>;
type Work = Pick<Job, 'kind' | 'disks' | 'snapshot'>;

const MAX_SNAPSHOTS = 32;

/** Saved memory matches the disks only as they are, so a suspended instance is left alone. */
const AT_REST: readonly InstanceState[] = ['running', 'paused', 'stopped'];

const diskNames = (instance: Instance): string[] => disksOf(instance).map(({ name }) => name);

const named = ({ snapshots }: Instance, name: string): Snapshot | undefined =>
  snapshots.find((snapshot) => snapshot.name.toLowerCase() === name.toLowerCase());

const findSnapshot = (instance: Instance, name: string): Snapshot | Refused =>
  named(instance, name) ??
  refuseFor('not-found', { code: 'snapshot-not-found', instance: instance.spec.name, snapshot: name });

export const takeSnapshot = aboutInstance<SnapshotRef>((instance, { snapshot: name }, cluster, context) => {
  if (!AT_REST.includes(instance.state)) return wrongState(instance, 'take a snapshot', ...AT_REST);
  if (named(instance, name))
    return refuse('name-taken', `${instance.spec.name} already has a snapshot "${name}"`, 'name');
  if (instance.snapshots.length >= MAX_SNAPSHOTS)
    return refuse('conflict', `an instance has at most ${MAX_SNAPSHOTS} snapshots`);
  const snapshot = { name, tag: `s${context.newId()}`, disks: diskNames(instance), createdAt: context.now };
  return begin(cluster, instance, { kind: 'snapshot', disks: snapshot.disks, snapshot }, context);
});

export const revertSnapshot = aboutInstance<SnapshotRef>((instance, command, cluster, context) => {
  const snapshot = findSnapshot(instance, command.snapshot);
  if (isRefused(snapshot)) return snapshot;
  if (instance.state !== 'stopped') return wrongState(instance, 'be reverted', 'stopped');
  return begin(cluster, instance, { kind: 'revert', disks: snapshot.disks, snapshot }, context);
});

export const deleteSnapshot = aboutInstance<SnapshotRef>((instance, command, cluster, context) => {
  const snapshot = findSnapshot(instance, command.snapshot);
  if (isRefused(snapshot)) return snapshot;
  if (!AT_REST.includes(instance.state)) return wrongState(instance, 'delete a snapshot', ...AT_REST);
  return begin(cluster, instance, { kind: 'delete-snapshot', disks: snapshot.disks, snapshot }, context);
});

export const captureDisks = aboutInstance<Capture>((instance, { rootOnly }, cluster, context) => {
  if (instance.state !== 'stopped') return wrongState(instance, 'have its disks copied', 'stopped');
  if (instance.spec.driver === 'sim')
    return refuse('conflict', `${instance.spec.name} is simulated, and has no disks to copy`);
  const disks = rootOnly ? [ROOT_DISK] : diskNames(instance);
  return begin(cluster, instance, { kind: 'capture', disks, snapshot: null }, context);
});

function begin(cluster: Cluster, instance: Instance, work: Work, { newId }: Context): StepFact[] | Refused {
  const host = busyDisks(instance) ?? workerFor(cluster, instance);
  if (isRefused(host)) return host;
  const deadline = { kind: 'job', ms: cluster.settings.storageTimeoutMs, setAfter: cluster.position } as const;
  const job = { id: newId(), host: host.name, since: cluster.position, deadline, ...work };
  const visited = withHost(instance.visited, host.name);
  return [sameStateStep('instance.job-begun', instance, { job, visited }, detailsOf(job))];
}

/** The host that has the disks open or holds them, or else any that could. */
function workerFor(cluster: Cluster, { project, run, home, spec }: Instance): Host | Refused {
  const required = run?.host ?? (spec.storage === 'local' ? (home ?? spec.host) : null);
  const features = spec.storage === 'shared' ? ['jobs', 'shared-storage'] : ['jobs'];
  const isAble = ({ name, projects, liveness, profile }: Host): boolean =>
    liveness === 'up' &&
    // A job makes the disks that are not there yet, so a reservation holds for it as for a placement.
    (name === (run?.host ?? home) || (projects?.includes(project) ?? true)) &&
    !!profile?.drivers.includes(spec.driver) &&
    features.every((each) => usableFeatures(profile).includes(each));
  const able = (required === null ? [...cluster.hosts.values()] : cluster.hosts.named(required)).filter(isAble);
  const host = able.find(({ name }) => name === home) ?? able.find((each) => !takesNoInstances(each)) ?? able[0];
  const who = required === null ? 'no host is' : `${required}, which has its disks, is not`;
  return host ?? refuse('conflict', `${who} up and able to work on the disks of ${spec.name}`);
}

const detailsOf = ({ kind, snapshot }: Job): EventDetails => ({ job: kind, snapshot: snapshot?.name });

const DONE: Readonly<Record<Job['kind'], StepType>> = {
  snapshot: 'instance.snapshotted',
  revert: 'instance.reverted',
  'delete-snapshot': 'instance.snapshot-deleted',
  capture: 'instance.captured',
};

export const endJob =
  ({ job: id, error, digests, freeze }: JobReport): Transition =>
  (instance) => {
    const { job } = instance;
    if (job?.id !== id) return null;
    const ended = { job: null, lastJob: { id, error, digests } };
    if (error !== null) return sameStateStep('instance.job-failed', instance, ended, { ...detailsOf(job), error });
    return sameStateStep(DONE[job.kind], instance, { ...ended, ...resultOf(instance, job, freeze) }, detailsOf(job));
  };

function resultOf({ snapshots, home }: Instance, job: Job, freeze: Freeze | undefined): Partial<InstanceStatus> {
  const { kind, snapshot, host } = job;
  if (!snapshot || kind === 'revert') return {};
  if (kind === 'delete-snapshot') return { snapshots: snapshots.filter(({ tag }) => tag !== snapshot.tag) };
  const taken = freeze ? { ...snapshot, freeze } : snapshot;
  // The snapshot is in those very files, even if the guest has never booted from them.
  return { snapshots: [...snapshots, taken], home: home ?? host, madeDisks: snapshot.disks.length };
}
