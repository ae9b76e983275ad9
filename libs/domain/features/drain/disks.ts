// The part of a drain that moves data at rest: stopped and suspended instances, volumes by themselves, and the trash.
import type { ReasonCode } from '../../basics/reason';
import { isRefused, type Refused, refuseFor } from '../../basics/refusal';
import { accept, Cluster, type ClusterFact, type Context, type Decision, dryRunContext } from '../../cluster';
import { type Drain, type Host, isShuttingDown } from '../../entities/host/host';
import type { Instance } from '../../entities/instance/instance';
import type { Volume } from '../../entities/volume/volume';
import { hostToTake } from '../disks/move-volume';
import { beginMove, checkSource, type DiskMove } from '../migration/move-disks';
import { moveStopped } from '../migration/move-stopped';
import { diskHostOf, knowsVolumes } from '../volumes/disks';
import { busyVolume } from '../volumes/find';

const MAX_FAILURES = 3;

/** A drain looks this far down its list at a time, since each look tries every host. */
const MAX_LOOKS = 50;

type Resting = Instance | Volume;

const isInstance = (resting: Resting): resting is Instance => 'spec' in resting;

/** What has data on the host, and no run. */
export function restingOn(cluster: Cluster, host: string): Resting[] {
  const volumes = cluster.volumes.on(host).filter(({ made }) => made);
  const owners = volumes.flatMap(({ instance }) => cluster.instances.get(instance ?? '') ?? []);
  const instances = new Set([...cluster.instances.on(host).parked.values(), ...owners]);
  return [
    ...[...instances].filter((instance) => !instance.run && diskHostOf(cluster, instance) === host),
    ...volumes.filter(({ instance }) => instance === null),
  ];
}

/** The volumes of an entry in the trash stay together. */
function moveOf(cluster: Cluster, volume: Volume): DiskMove {
  const together =
    volume.trash === null ? [volume] : cluster.volumes.inTrash(volume.trash).filter(({ host }) => host === volume.host);
  return { moves: together.map((each) => ({ volume: each, pool: each.pool })), instance: undefined, about: volume };
}

function evacuation(cluster: Cluster, resting: Resting, drain: Drain, context: Context): ClusterFact[] | Refused {
  const failed = cluster.jobs
    .endedIn(resting.project)
    .filter(
      ({ kind, subject, serial, state }) =>
        kind === 'move' && subject.id === resting.id && serial > drain.since && state !== 'done',
    );
  const last = failed.at(-1);
  if (last && (failed.length >= MAX_FAILURES || last.state === 'cancelled'))
    return refuseFor('conflict', { code: 'moves-given-up', error: last.reason ?? '' });
  const avoid = failed.flatMap(({ host }) => host ?? []);
  if (isInstance(resting)) return moveStopped(cluster, resting, { avoid }, context);
  const move = moveOf(cluster, resting);
  const host = checkSource(cluster, move.moves) ?? hostToTake(cluster, move, avoid);
  return isRefused(host) ? host : beginMove(cluster, move, host, context);
}

const isBusy = (cluster: Cluster, resting: Resting): boolean =>
  isInstance(resting)
    ? resting.job !== null || resting.goal === 'destroyed'
    : moveOf(cluster, resting).moves.some(({ volume }) => busyVolume(cluster, volume));

export type Blocked = Readonly<{ instance: string; project: string; reason: string; reasonCode: ReasonCode }>;

type DiskProgress = Readonly<{ isBusy: boolean; due: readonly string[]; blocked: readonly Blocked[] }>;

const NOTHING_TO_DO: DiskProgress = { isBusy: false, due: [], blocked: [] };

/** A shutdown copies no disks, and an agent of 0.1.0 cannot. */
const movesDisks = (host: Host): boolean => knowsVolumes(host) && !isShuttingDown(host);

export function diskProgressOf(cluster: Cluster, host: Host, drain: Drain): DiskProgress {
  if (!movesDisks(host)) return NOTHING_TO_DO;
  const resting = restingOn(cluster, host.name);
  const idle = resting.filter((each) => !isBusy(cluster, each));
  const due: string[] = [];
  const blocked: Blocked[] = [];
  const hasSlot = cluster.jobs.from(host.name).length < cluster.settings.maxMigrations;
  for (const each of hasSlot ? idle : []) {
    if (due.length === MAX_LOOKS) break;
    const outcome = evacuation(cluster, each, drain, dryRunContext('', 0));
    if (!isRefused(outcome)) due.push(each.id);
    else {
      const { detail, reason } = outcome.refusal;
      const name = isInstance(each)
        ? each.spec.name
        : `the volume ${each.name}${each.trash === null ? '' : ', in the trash'}`;
      blocked.push({
        instance: name,
        project: each.project,
        reason: detail,
        reasonCode: reason?.code ?? 'cannot-move-disks',
      });
    }
  }
  return { isBusy: due.length > 0 || idle.length < resting.length || !hasSlot, due, blocked };
}

export function evacuateDisks(
  cluster: Cluster,
  command: Readonly<{ host: string; id: string }>,
  context: Context,
): Decision {
  const host = cluster.hosts.get(command.host);
  const resting = cluster.instances.get(command.id) ?? cluster.volumes.get(command.id);
  if (!host?.drain || !movesDisks(host) || !resting || isBusy(cluster, resting)) return accept([]);
  const isHere = isInstance(resting)
    ? !resting.run && diskHostOf(cluster, resting) === host.name
    : resting.instance === null && resting.host === host.name;
  if (!isHere || cluster.jobs.from(host.name).length >= cluster.settings.maxMigrations) return accept([]);
  const facts = evacuation(cluster, resting, host.drain, context);
  return isRefused(facts) ? facts : accept(facts);
}
