import type { ExtraDisk } from '#libs/instance-fields';
import type { Reason } from '../../basics/reason';
import { isRefused, refuse, type Refused, refuseFor } from '../../basics/refusal';
import { firstRepeat, MAX_NAME_LENGTH } from '../../basics/text';
import { accept, type Cluster, type Context, type Decision } from '../../cluster';
import type { Image } from '../../entities/image/image';
import { created, type InstanceFact } from '../../entities/instance/events';
import type { Instance } from '../../entities/instance/instance';
import { hostPortsOf } from '../../entities/instance/ports';
import type { Settings } from '../../entities/root/settings';
import { amountsOf, NOTHING, plus } from '../../values/amounts';
import {
  type Firmware,
  type Hints,
  type InstanceRequest,
  type InstanceSpec,
  ROOT_DISK,
  SERVICE_LABEL,
  withDefaults,
} from '../../values/instance-spec';
import { sizeOfSnapshot } from '../../values/snapshot';
import { checkFirmware, machineDefaults } from '../../values/machine-defaults';
import { checkSchedule, checkZone } from '../../values/schedule';
import { LOCAL_POOL } from '../../values/stored-file';
import { findHost } from '../hosts/find';
import { findDiskImage, findIso } from '../images/manage';
import { NicAllocator } from '../networks/allocate';
import { kindOfNic } from '../networks/manage';
import { QuotaBudget } from '../tenancy/quota';
import { findPool } from '../volumes/find';
import { cdromsOf, checkBlankRoot } from './cdroms';

export const MAX_COUNT = 10_000;

const MAX_EXTRA_DISKS = 8;

/** Each instance's event repeats the request, so this bounds what one command can add to the log. */
const MAX_TOTAL_BYTES = 32 * 1024 * 1024;

export type CreateInstances = Readonly<{ project: string; request: InstanceRequest }>;

export function createInstances(cluster: Cluster, command: CreateInstances, context: Context): Decision {
  const spec = resolveSpec(cluster, command);
  return isRefused(spec) ? spec : admit(cluster, command, spec, { goal: 'running' }, context);
}

export const namesOf = ({ name, count }: Pick<InstanceRequest, 'name' | 'count'>): readonly string[] =>
  count === undefined ? [name] : Array.from({ length: count }, (_, index) => `${name}-${index + 1}`);

type Pin = Pick<InstanceSpec, 'host'>;

type Beginning = Pick<Instance, 'goal'> &
  Partial<Pick<Instance, 'hardware' | 'defaultCpu' | 'identity' | 'snapshots' | 'home' | 'job'>> &
  Readonly<{
    reason?: Reason | null;
    /** Of the quota, by a job whose hold its disks take over. */
    heldMiB?: number;
  }>;

/** Checks all of the instances before it makes any. */
export function admit(
  cluster: Cluster,
  { project, request }: CreateInstances,
  spec: InstanceSpec,
  { reason, heldMiB = 0, ...status }: Beginning,
  { actor, newId }: Context,
  names = namesOf(request),
): Decision {
  const { userData } = request;
  const snapshotsMiB = (status.snapshots ?? []).reduce((sum, each) => sum + sizeOfSnapshot(each), 0);
  const amounts = plus(amountsOf(spec), { ...NOTHING, diskMiB: snapshotsMiB - heldMiB });
  const refusal =
    checkSpec(cluster, spec) ??
    checkTotal(request) ??
    checkNames(cluster, project, names) ??
    new QuotaBudget(cluster, project).take(amounts, names.length);
  if (refusal) return refusal;
  const allocator = new NicAllocator(cluster, project, newId);
  const facts: InstanceFact[] = [];
  for (const name of names) {
    const id = newId();
    const nics = allocator.allocate(request.nics);
    if (isRefused(nics)) return nics;
    const unreachable = checkForwards(cluster, { forwards: spec.forwards, nics });
    if (unreachable) return unreachable;
    facts.push(created({ id, project, user: actor, spec: { ...spec, name, nics }, ...status }, { userData }, reason));
  }
  const subjects = facts.map(({ stream }) => stream);
  return accept(facts, subjects);
}

/** An instance with that label may be given to any unit, and is destroyed with it. */
export const RESERVED_LABEL = `${SERVICE_LABEL} is set by drover, on the instances that it makes for units`;

/** The name of the host that a request pins it to, by its field or else by its hint. */
export function findPin(cluster: Cluster, ref: Hints[string] | null | undefined, isHint: boolean): Pin | Refused {
  const host = ref ? findHost(cluster, String(ref), isHint ? 'hints.targetHost' : 'host') : null;
  return host && isRefused(host) ? host : { host: host?.name ?? null };
}

/** The fields that follow from booting that image. */
export function bootedFrom(image: Image, diskMiB: number, firmware: Firmware): Partial<InstanceSpec> | Refused {
  const { name, digest, virtualMiB } = image;
  if (diskMiB < virtualMiB) return refuse('invalid', `the image ${name} needs ${virtualMiB} MiB`, 'diskMiB');
  const variablesDigest = firmware === 'uefi' ? image.variablesDigest : null;
  return { image: name, imageDigest: digest, diskMiB, firmware, variablesDigest };
}

type Content = Omit<ExtraDisk, 'name'>;

/** What a disk starts from, and how large it is. `prefix` leads the names of its fields. */
export function contentOf(
  cluster: Cluster,
  project: string,
  { sizeMiB, image: ref }: Partial<Content>,
  prefix: string,
): Content | Refused {
  if (ref === undefined)
    return sizeMiB ? { sizeMiB } : refuse('invalid', 'is needed, unless there is an image', `${prefix}sizeMiB`);
  const image = findDiskImage(cluster, { project, image: ref }, `${prefix}image`);
  if (isRefused(image)) return image;
  const { name, digest, virtualMiB } = image;
  return (sizeMiB ?? virtualMiB) < virtualMiB
    ? refuse('invalid', `the image ${name} needs ${virtualMiB} MiB`, `${prefix}sizeMiB`)
    : { sizeMiB: sizeMiB ?? virtualMiB, image: name, digest };
}

function extraDisksOf(cluster: Cluster, project: string, asked: InstanceRequest['disks'] = []): ExtraDisk[] | Refused {
  const disks: ExtraDisk[] = [];
  for (const [index, disk] of asked.entries()) {
    const content = contentOf(cluster, project, disk, `disks[${index}].`);
    if (isRefused(content)) return content;
    disks.push({ name: disk.name, ...content });
  }
  return disks;
}

/** Fills in the defaults, and looks up the image and the host that the request names. */
export function resolveSpec(cluster: Cluster, { project, request }: CreateInstances): InstanceSpec | Refused {
  const spec = { ...withDefaults(request), ...machineDefaults(request) };
  if (Object.hasOwn(spec.labels, SERVICE_LABEL)) return refuse('invalid', RESERVED_LABEL, 'labels');
  const pin = findPin(cluster, request.host ?? spec.hints.targetHost, !request.host);
  if (isRefused(pin)) return pin;
  const pool = findPool(cluster, spec.storage, 'storage');
  if (isRefused(pool)) return pool;
  const disks = extraDisksOf(cluster, project, request.disks);
  if (isRefused(disks)) return disks;
  const cdroms = checkSeed(request, request.cloudInit) ?? cdromsOf(cluster, project, request.cdroms);
  if (isRefused(cdroms)) return cdroms;
  const pinned = { ...spec, host: pin.host, storage: pool.name, disks, cdroms };
  if (!request.image) return spec.driver === 'sim' ? pinned : withBlankRoot(cluster, project, pinned, request);
  const image = findDiskImage(cluster, { project, image: request.image }, 'image');
  if (isRefused(image)) return image;
  const machine = machineDefaults(request, image);
  const booted = bootedFrom(image, spec.diskMiB ?? image.virtualMiB, machine.firmware);
  return isRefused(booted) ? booted : { ...pinned, ...machine, ...booted };
}

type Seeded = Pick<InstanceRequest, 'userData' | 'sshKeys'>;

export const needsSeed = ({ userData, sshKeys = [] }: Seeded): boolean => userData !== undefined || sshKeys.length > 0;

export const checkSeed = (request: Seeded, cloudInit: boolean | undefined): Refused | null =>
  cloudInit === false && needsSeed(request)
    ? refuse('invalid', 'must be on for user data and SSH keys to reach the guest', 'cloudInit')
    : null;

/** An installer would offer the seed as a disk to install on, so that is there only if it has something to say. */
function withBlankRoot(
  cluster: Cluster,
  project: string,
  spec: InstanceSpec,
  request: InstanceRequest,
): InstanceSpec | Refused {
  const refusal = checkBlankRoot(spec);
  if (refusal) return refusal;
  const installer = findIso(cluster, { project, image: spec.cdroms[0]?.image ?? '' }, 'cdroms');
  const machine = isRefused(installer) ? {} : machineDefaults(request, installer);
  return { ...spec, ...machine, cloudInit: request.cloudInit ?? needsSeed(request) };
}

type Sizes = Pick<InstanceSpec, 'cores' | 'memoryMiB' | 'maxCores' | 'maxMemoryMiB'>;

const overLimit = (field: string, setting: keyof Settings, asked: number, limit: number): Refused =>
  refuseFor('invalid', { code: 'over-limit', setting, asked, limit }, field);

export function checkLimits({ cores = 0, memoryMiB = 0, ...limits }: Partial<Sizes>): Refused | null {
  if (cores > (limits.maxCores ?? Infinity)) return refuse('invalid', `is less than its ${cores} cores`, 'maxCores');
  return memoryMiB > (limits.maxMemoryMiB ?? Infinity)
    ? refuse('invalid', `is less than its ${memoryMiB} MiB of memory`, 'maxMemoryMiB')
    : null;
}

/** The rules for whichever fields are given. */
export function checkSpec(
  { settings, pools }: Cluster,
  spec: Partial<Omit<InstanceSpec, 'disks'>> & Pick<InstanceRequest, 'disks'>,
): Refused | null {
  const { maxCores, maxMemoryMiB } = settings;
  const { cores = 0, memoryMiB = 0, forwards = [], disks = [] } = spec;
  if (cores > maxCores) return overLimit('cores', 'maxCores', cores, maxCores);
  if (memoryMiB > maxMemoryMiB) return overLimit('memoryMiB', 'maxMemoryMiB', memoryMiB, maxMemoryMiB);
  const overItsOwn = checkLimits(spec);
  if (overItsOwn) return overItsOwn;
  if (spec.ha && !pools.isShared(spec.storage ?? LOCAL_POOL)) return refuse('invalid', 'needs shared storage', 'ha');
  const { snapshotSchedule: schedule, snapshotZone: zone = 'UTC' } = spec;
  const misscheduled = checkSchedule({ schedule, zone }, { schedule: 'snapshotSchedule', zone: 'snapshotZone' });
  const refusal = misscheduled ?? checkZone(spec.clockZone ?? 'UTC', 'clockZone') ?? checkFirmware(spec);
  if (refusal) return refusal;
  if (disks.length > MAX_EXTRA_DISKS)
    return refuse('invalid', `an instance has at most ${MAX_EXTRA_DISKS} extra ones`, 'disks');
  const boot = firstRepeat(spec.bootOrder ?? []);
  if (boot !== undefined) return refuse('invalid', `names ${boot} twice`, 'bootOrder');
  const disk = firstRepeat([ROOT_DISK, ...disks.map(({ name }) => name.toLowerCase())]);
  if (disk !== undefined) return refuse('invalid', `two disks would be named "${disk}"`, 'disks');
  const port = firstRepeat(hostPortsOf(forwards));
  return port === undefined ? null : refuse('invalid', `the host port ${port} is given twice`, 'forwards');
}

export function checkForwards(cluster: Cluster, spec: Pick<InstanceSpec, 'forwards' | 'nics'>): Refused | null {
  if (spec.forwards.length === 0 || spec.nics.some((nic) => kindOfNic(cluster, nic) === 'user')) return null;
  return refuse('invalid', 'need a NIC on a user network; on a bridge the guest has an address of its own', 'forwards');
}

function checkTotal(request: InstanceRequest): Refused | null {
  const { count = 1 } = request;
  if (count === 1) return null;
  const most = Math.floor(MAX_TOTAL_BYTES / JSON.stringify(request).length);
  return count > most ? refuse('too-large', `a request of this size can make at most ${most} at once`, 'count') : null;
}

export const checkLength = (name: string): Refused | null =>
  name.length > MAX_NAME_LENGTH
    ? refuse('invalid', `"${name}" would be longer than ${MAX_NAME_LENGTH} characters`, 'name')
    : null;

export function checkNames(cluster: Cluster, project: string, names: readonly string[]): Refused | null {
  for (const name of names) {
    if (name.length > MAX_NAME_LENGTH) return checkLength(name);
    if (!cluster.settings.allowDuplicateNames && cluster.instances.named(name, project).length > 0)
      return refuse('name-taken', `the project ${project} already has an instance named "${name}"`, 'name');
  }
  return null;
}

/** A refusal about an instance, as one about the template that it comes from. */
export function ofTemplate({ refusal }: Refused): Refused {
  const { code, detail, field } = refusal;
  const inTemplate =
    field === undefined
      ? { field: 'template', detail: `template: ${detail}` }
      : { field: `template.${field}`, detail: `template.${detail}` };
  return { ok: false, refusal: code === 'quota-exceeded' ? refusal : { ...refusal, ...inTemplate } };
}
