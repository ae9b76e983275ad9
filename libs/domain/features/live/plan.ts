// For each field in which a guest differs from what is wanted: the next step that its host can take, or why there is none.
import type { InstanceSpec, MachineField } from '#libs/instance-fields';
import { isSame } from '../../basics/differences';
import type { ReasonData } from '../../basics/reason';
import type { Cluster } from '../../cluster';
import { appliedSpecOf } from '../../entities/instance/applied';
import type { Instance } from '../../entities/instance/instance';
import { withDiscs } from '../../values/discs';
import { dimmStepMiB, type Growth, MEMORY_SLOTS } from '../../values/growth';
import { assignAddresses, isOnRootBus, nicDevice, type RecordedHardware } from '../../values/hardware';
import type { Nic } from '../../values/instance-spec';
import { LIVE_FIELDS, type LiveChange, type LiveField } from '../../values/live-change';
import { MAX_NICS, MAX_SUBNETS, placeNics } from '../../values/nic-places';
import { isOnUserNetwork } from '../networks/manage';

export type Plan = Pick<LiveChange, 'value' | 'hardware'> | Readonly<{ waits: ReasonData }>;

/** A simulated guest may have no `hardware`, and then nothing but its own limits holds it back. */
type Guest = Readonly<{
  wanted: InstanceSpec;
  applied: InstanceSpec;
  hardware: RecordedHardware | undefined;
  isPaused: boolean;
  isUser: (nic: Nic) => boolean;
}>;

const needsBoot = (why: string): Plan => ({ waits: { code: 'change-needs-boot', why } });

const grown = ({ hardware }: Guest, edit: (growth: Growth) => Partial<Growth>): LiveChange['hardware'] =>
  hardware?.growth ? { growth: { ...hardware.growth, ...edit(hardware.growth) } } : {};

function limitOf({ hardware, applied }: Guest, limit: 'maxCores' | 'maxMemoryMiB'): number {
  return hardware ? (hardware.growth?.[limit] ?? 0) : (applied[limit] ?? Infinity);
}

function planCores(guest: Guest): Plan {
  const { wanted, applied } = guest;
  if (wanted.cores < applied.cores) return needsBoot('cores cannot be taken from a guest that runs');
  const cores = Math.min(wanted.cores, limitOf(guest, 'maxCores'));
  if (cores <= applied.cores) return needsBoot('its boot left room for no more cores');
  const hardware = grown(guest, ({ addedCores }) => ({ addedCores: addedCores + cores - applied.cores }));
  return { value: { cores }, hardware };
}

function planMemory(guest: Guest): Plan {
  const { wanted, applied, hardware } = guest;
  if (wanted.memoryMiB < applied.memoryMiB) return needsBoot('memory cannot be taken from a guest that runs');
  const dimms = hardware?.growth?.dimmsMiB ?? [];
  if (dimms.length >= MEMORY_SLOTS) return needsBoot(`all its ${MEMORY_SLOTS} memory slots are in use`);
  const limitMiB = Math.max(applied.memoryMiB, limitOf(guest, 'maxMemoryMiB'));
  const stepMiB = hardware ? dimmStepMiB(applied.memoryMiB, dimms) : 1;
  const moreMiB = Math.floor((Math.min(wanted.memoryMiB, limitMiB) - applied.memoryMiB) / stepMiB) * stepMiB;
  if (moreMiB === 0)
    return needsBoot(
      wanted.memoryMiB > limitMiB
        ? `its boot left room for ${limitMiB} MiB. maxMemoryMiB can leave more`
        : `memory is added in steps of ${stepMiB} MiB while it runs`,
    );
  return {
    value: { memoryMiB: applied.memoryMiB + moreMiB },
    hardware: grown(guest, () => ({ dimmsMiB: [...dimms, moreMiB] })),
  };
}

const has = (nics: readonly Nic[], nic: Nic): boolean => nics.some((each) => isSame(each, nic));

const clash = (a: Nic, b: Nic): boolean =>
  a.mac === b.mac || (a.address !== null && a.address === b.address && a.network === b.network);

function withNics({ applied, hardware, isUser }: Guest, nics: readonly Nic[]): Plan {
  if (!hardware) return { value: { nics }, hardware: {} };
  const places = placeNics(nics, hardware.nics ?? placeNics(applied.nics, [], isUser), isUser);
  return { value: { nics }, hardware: { nics: places, devices: assignAddresses(applied, hardware.devices, places) } };
}

function planRemoval(guest: Guest, nic: Nic): Plan {
  const { applied, hardware, isPaused, isUser } = guest;
  const number = hardware?.nics?.find(({ mac }) => mac === nic.mac)?.number ?? applied.nics.indexOf(nic);
  if (hardware && isOnRootBus(hardware.devices[nicDevice(number)]))
    return needsBoot(`the NIC ${nic.mac} has kept its place from hardware version 1, where nothing can be unplugged`);
  const rest = applied.nics.filter((each) => each !== nic);
  if (applied.forwards.length > 0 && !rest.some(isUser)) return needsBoot(`its forwards need the NIC ${nic.mac}`);
  return isPaused ? { waits: { code: 'change-waits', until: 'it is unpaused' } } : withNics(guest, rest);
}

/** One NIC at a time. New ones go ahead, so that a guest which is moved to another network is never on none. */
function planNics(guest: Guest): Plan {
  const { wanted, applied } = guest;
  const fits = (nic: Nic): boolean => applied.nics.length < MAX_NICS && !applied.nics.some((own) => clash(own, nic));
  const added = wanted.nics.find(fits);
  if (added && guest.isUser(added) && guest.hardware?.nics?.some(({ subnet }) => subnet === MAX_SUBNETS - 1))
    return needsBoot('it has used up the subnets that can be added while it runs');
  if (added) return withNics(guest, [...applied.nics, added]);
  const removals = applied.nics.filter((nic) => !has(wanted.nics, nic)).map((nic) => planRemoval(guest, nic));
  // With none to add or remove, it is their order that differs.
  return removals.find((plan) => 'value' in plan) ?? removals[0] ?? withNics(guest, wanted.nics);
}

const planForwards = ({ wanted: { forwards }, applied, isUser }: Guest): Plan =>
  forwards.length === 0 || applied.nics.some(isUser)
    ? { value: { forwards }, hardware: {} }
    : { waits: { code: 'change-waits', until: 'it has a NIC on a user network' } };

/** A drive that is to go is emptied meanwhile. */
function planCdroms({ wanted, applied }: Guest): Plan {
  const cdroms = withDiscs(applied.cdroms, wanted.cdroms);
  return isSame(cdroms, applied.cdroms)
    ? needsBoot('a CD drive cannot come or go while it runs')
    : { value: { cdroms }, hardware: {} };
}

const PLANNERS: Readonly<Record<LiveField, (guest: Guest) => Plan>> = {
  cores: planCores,
  memoryMiB: planMemory,
  nics: planNics,
  forwards: planForwards,
  cdroms: planCdroms,
};

/** For a field that differs. It asks what the guest can take, and not whether now is the time. */
export function planFor(cluster: Cluster, instance: Instance, field: MachineField): Plan {
  const { spec, run } = instance;
  const live = LIVE_FIELDS.find((each) => each === field);
  if (!live) return needsBoot('this cannot change while it runs');
  const hardware = instance.hardware?.version === 2 ? instance.hardware : undefined;
  if (!hardware && spec.driver !== 'sim') return needsBoot('it has hardware version 1');
  const error = run?.failedChanges?.[live];
  if (error !== undefined) return { waits: { code: 'change-failed', error } };
  const isPaused = run?.want === 'paused' || run?.paused !== undefined;
  const isUser = (nic: Nic): boolean => isOnUserNetwork(cluster, nic);
  return PLANNERS[live]({ wanted: spec, applied: appliedSpecOf(instance), hardware, isPaused, isUser });
}
