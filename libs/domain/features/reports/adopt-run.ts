// A host reports a live run that the log does not put there. If the log has heard of the run, or its instance has
// another or was destroyed, it is a stray: the refusal tells the monitor to have it removed. Anything else is unknown,
// and drover never destroys what it does not know. After a restore an unknown run is newer than any in the log, and so
// it also takes the place of one.
import { except, FIELDS, type FieldWith, pick, RUN_FIELDS } from '#libs/instance-fields';
import { differences, isSame } from '../../basics/differences';
import { refuse } from '../../basics/refusal';
import { isName, MAX_NAME_LENGTH } from '../../basics/text';
import type { Cluster, ClusterFact, Context } from '../../cluster';
import type { Host } from '../../entities/host/host';
import { appliedBeside, appliedSpecOf } from '../../entities/instance/applied';
import { created, type InstanceDraft, sameStateStep, UNPLACED, withDetails } from '../../entities/instance/events';
import type { Instance, InstanceStatus, Run } from '../../entities/instance/instance';
import { type Preferences, withEveryField } from '../../entities/instance/preferences';
import { DEFAULT_PROJECT, PLAIN_PROJECT, projectFact } from '../../entities/project/project';
import { lastKeptOf } from '../../entities/root/root';
import { ADMIN_USER, PLAIN_USER, userFact } from '../../entities/user/user';
import { type Hardware, VERSION_1 } from '../../values/hardware';
import type { Identity } from '../../values/identity';
import { type InstanceSpec, ROOT_DISK, SERVICE_LABEL, withDefaults } from '../../values/instance-spec';
import type { Disc } from '../../values/discs';
import type { RunReport } from '../../values/run-report';
import { aboutHost, type HostRef } from '../hosts/find';
import { adoptedCdroms, otherCdroms } from '../instances/cdroms';
import { newRun, stepWithRun } from '../runs/with-run';
import { disksOf } from '../volumes/disks';
import { adoptDisks, type ToldDisks } from './adopt-disks';
import { bootedOn } from './run-ended';

type Told = FieldWith<{ sentIn: 'spec' }> | 'imageDigest' | 'diskMiB' | 'storage' | 'disks' | 'nics' | 'sshKeys' | 'ha';

/** What the host knows of the guest. */
export type GuestSummary = Partial<
  Pick<InstanceSpec, Told> &
    ToldDisks &
    Readonly<{ project: string; user: string; incoming: boolean }> &
    Readonly<{ projectId: string; userId: string; cdroms: readonly (Disc | null)[] }> &
    Readonly<{ hardware: Hardware; identity: Identity; preferences: Preferences; userData: string }>
>;

export type AdoptRun = HostRef & Readonly<{ instance: string; report: RunReport; guest: GuestSummary }>;

export const isPausedOnOrders = ({ state, reason }: Pick<RunReport, 'state' | 'reason'>): boolean =>
  state === 'paused' && reason === undefined;

/** A leftover run never executes. One that does was switched over to, in events that are lost. */
export const hasWonAfterAll = ({ remnants }: Instance, { run, state }: RunReport): boolean =>
  (state === 'running' || state === 'paused') && remnants.some(({ id, mayHaveWon }) => id === run && mayHaveWon);

export const adoptRun = aboutHost<AdoptRun>((host, command, cluster, context) => {
  const { instance: id, report, guest } = command;
  const known = cluster.instances.get(id);
  const hasWon = !!known && host.awaited && hasWonAfterAll(known, report);
  const { instances, visitors } = cluster.instances.on(host.name);
  if (known && instances.has(report.run) && host.awaited && hasOtherHardware(cluster, known, guest))
    return withHardwareOf(cluster, host, known, guest, context);
  if (host.liveness !== 'up' || instances.has(report.run) || (visitors.has(report.run) && !hasWon)) return [];
  if (!isAdoptable(cluster, host, command, hasWon ? undefined : context.pastRuns.get(id)))
    return refuse('conflict', `the run ${report.run} on ${host.name} is a stray`);
  const instance = known ?? describe(cluster, host, command);
  const { disks } = guest;
  const spec =
    known && host.awaited
      ? {
          ...pick(guest, REMADE),
          ...(disks && { disks }),
          ...otherCdroms(cluster, known, guest.cdroms),
          ...preferred(host, guest, known),
        }
      : {};
  const subject = { ...instance, spec: { ...instance.spec, ...spec } };
  const adopted = stepWithRun(cluster, 'instance.adopted', subject, {
    ...bootedOn(host.name),
    ...builtAs(instance, guest),
    ...(known && { applied: appliedBeside(subject.spec, pick(guest, BUILT)) }),
    ...(!known && !host.awaited && { claimedBy: host.name }),
    goal: 'running',
    run: runOf(cluster, host, command, context.now),
    migration: null,
    remnants: instance.remnants.filter((leftover) => leftover.id !== report.run),
  });
  const volumes = adoptDisks(cluster, host, subject, guest, context);
  if (known) return [host.awaited ? withDetails(adopted, { spec }) : adopted, ...volumes];
  return [
    ...missingOwners(cluster, instance, context),
    created(instance, { userData: guest.userData }),
    adopted,
    ...volumes,
  ];
});

const CHANGED_LIVE = ['cores', 'memoryMiB', 'nics'] as const;

/** The log has the run, but the lost events changed it while it ran. */
export const hasOtherHardware = (cluster: Cluster, instance: Instance, guest: GuestSummary): boolean =>
  hasOtherDisks(cluster, instance, guest) || changedLive(cluster, instance, guest) !== null;

const changedLive = (cluster: Cluster, instance: Instance, guest: GuestSummary): Partial<InstanceSpec> | null =>
  differences(appliedSpecOf(instance), {
    ...pick(guest, CHANGED_LIVE),
    ...otherCdroms(cluster, instance, guest.cdroms),
  });

/** They attached, detached, grew or moved a disk of it. */
function hasOtherDisks(cluster: Cluster, instance: Instance, { stored, diskMiB, disks = [] }: GuestSummary): boolean {
  if (!stored || instance.spec.driver === 'sim') return false;
  const sizeOf = (name: string): number | null =>
    (name === ROOT_DISK ? diskMiB : disks.find((each) => each.name === name)?.sizeMiB) ?? null;
  const told = stored.map(({ id, name }) => [name, id, sizeOf(name)].join());
  const logged = disksOf(cluster, instance).map(({ shortName, disk, sizeMiB }) => [shortName, disk, sizeMiB].join());
  return !isSame(told.sort(), logged.sort());
}

function withHardwareOf(
  cluster: Cluster,
  host: Host,
  instance: Instance,
  guest: GuestSummary,
  context: Context,
): ClusterFact[] {
  const had = appliedSpecOf(instance);
  const changed = changedLive(cluster, instance, guest);
  const spec = { ...pick(guest, ['diskMiB', 'disks', 'storage']), ...changed };
  const applied = appliedBeside({ ...instance.spec, ...spec }, { ...had, ...changed });
  // A step that the log has open was planned for the guest as it was then.
  const run = instance.run && { ...instance.run, change: undefined };
  const { hardware = instance.hardware } = guest;
  const volumes = adoptDisks(cluster, host, { ...instance, spec: { ...instance.spec, ...spec } }, guest, context);
  return [
    sameStateStep('instance.adopted', instance, { hardware, applied, run, home: host.name }, { spec }),
    ...volumes,
  ];
}

function isAdoptable(cluster: Cluster, host: Host, command: AdoptRun, history?: ReadonlySet<string>): boolean {
  const { report, guest } = command;
  // A migration's target executes only on a logged switch-over, and its memory may be stale by now.
  if (guest.incoming && report.state === 'starting') return false;
  const known = cluster.instances.get(command.instance);
  if (!known) return !history;
  if (known.goal === 'destroyed' || history?.has(report.run)) return false;
  if (!known.run) return true;
  // A source that has sent its guest yields to the run that it sent it to, and a waived host to what has been placed since.
  const isFromOldLog = (known.run.reportedAfter ?? Infinity) <= lastKeptOf(cluster.root);
  return host.awaited && (isFromOldLog || (cluster.root.recovering && !isLeaving(cluster, known.run, report)));
}

const isLeaving = (cluster: Cluster, rival: Run, { transfer }: RunReport): boolean =>
  transfer?.attempt === rival.id ||
  (transfer?.state === 'sent' && cluster.hosts.named(rival.host)[0]?.awaited === false);

function runOf({ position }: Cluster, host: Host, { report, guest }: AdoptRun, now: number): Run {
  const { addresses = [], forwards = [] } = report;
  return {
    ...newRun(report.run, host.name, guest.ha ?? false),
    want: host.awaited && isPausedOnOrders(report) ? 'paused' : 'running',
    reportedAfter: position,
    runningSince: report.state === 'starting' ? null : now,
    addresses,
    forwards,
    ...(report.clients && { clients: report.clients }),
  };
}

/** The hardware that a host tells of in the terms of a spec. */
const BUILT = [
  ...except(RUN_FIELDS, ['forwards']).filter((field) => FIELDS[field].changes === 'next-boot'),
  'nics' as const,
];

/** What a change, or a migration that copied its disks, may have changed. */
const REMADE = [...BUILT, ...(['diskMiB', 'storage', 'ha'] as const)];

/**
 * Except after a restore, a host's word puts a guest ahead of no other. It never marks one as made for a service, which
 * would have it destroyed for having no unit.
 */
function preferred({ name, awaited }: Host, { preferences }: GuestSummary, known?: Instance): Preferences {
  if (!preferences) return {};
  const { labels: told = {}, priority = 0, host } = preferences;
  const labels = Object.fromEntries([
    ...Object.entries(told).filter(([key]) => key !== SERVICE_LABEL),
    ...Object.entries(known?.spec.labels ?? {}).filter(([key]) => key === SERVICE_LABEL),
  ]);
  return {
    ...withEveryField(preferences),
    labels,
    host: host ? name : null,
    priority: awaited ? priority : Math.min(priority, 0),
  };
}

/** Only the host knows what this run was built with, which is what a migration must build again. */
function builtAs({ id, spec }: InstanceDraft, guest: GuestSummary): Partial<InstanceStatus> {
  const { hardware = VERSION_1, identity } = guest;
  return {
    hardware,
    ...(hardware.version === 2 && spec.cpu === null && { defaultCpu: hardware.cpu }),
    ...(identity && identity.cloudInitId !== id && { identity }),
  };
}

/** The lost events may have deleted a project or a user and made a namesake, whose guests are not the earlier one's. */
function ownName(cluster: Cluster, kind: 'project' | 'user', name?: string, id?: string): string | undefined {
  if (name === undefined || id === undefined) return name;
  const [known] = cluster.all(kind).named(name);
  const isEarlier = known && known.id !== id && known.serial <= lastKeptOf(cluster.root);
  return isEarlier ? `${name.slice(0, MAX_NAME_LENGTH - 9).replace(/[-.]+$/, '')}-${id.slice(0, 8)}` : name;
}

/** Except after a restore, a host's word puts nothing into another's project, and takes nobody's name. */
function describe(cluster: Cluster, host: Host, { instance: id, guest, report }: AdoptRun): InstanceDraft {
  const owner = (told: string | undefined): string | undefined =>
    host.awaited && isName(told ?? '') ? told : undefined;
  const project = owner(ownName(cluster, 'project', guest.project, guest.projectId)) ?? DEFAULT_PROJECT;
  const user = owner(ownName(cluster, 'user', guest.user, guest.userId)) ?? ADMIN_USER;
  const mayShare = cluster.root.recovering && owner(guest.project) !== undefined;
  const isFree = (name: string): boolean =>
    isName(name) && (mayShare || cluster.instances.named(name, project).length === 0);
  const name = [guest.name ?? '', `adopted-${id}`].find(isFree) ?? `adopted-${cluster.position + 1}`;
  const { imageDigest = null, forwards = report.forwards, disks = [], nics = [] } = guest;
  const image = [...cluster.images.values()].find(({ digest }) => digest === imageDigest)?.name ?? null;
  // With neither an image nor an installed system there would be nothing to start it from again.
  const autostart = imageDigest !== null || !!guest.cdroms?.length || guest.cloudInit === false;
  const cdroms = adoptedCdroms(cluster, project, guest.cdroms);
  const request = { driver: host.profile?.drivers[0], ...guest, name, forwards, autostart, cdroms };
  const spec = { ...withDefaults(request), ...preferred(host, guest), image, imageDigest, disks, cdroms, nics };
  return { id, project, user, spec, ...UNPLACED };
}

function missingOwners(cluster: Cluster, { project, user }: InstanceDraft, { newId }: Context): ClusterFact[] {
  const { projects, users } = cluster;
  const facts: ClusterFact[] = [];
  if (projects.named(project).length === 0)
    facts.push(projectFact('project.created', { id: newId(), name: project, ...PLAIN_PROJECT }));
  if (users.named(user).length === 0) facts.push(userFact('user.created', { id: newId(), name: user, ...PLAIN_USER }));
  return facts;
}
