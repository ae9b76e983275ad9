// Giving a volume to an instance, and taking it back. A stopped instance needs no host for that.
import type { ExtraDisk } from '#libs/instance-fields';
import { isRefused, refuse, type Refused } from '../../basics/refusal';
import { Cluster } from '../../cluster';
import { appliedSpecOf } from '../../entities/instance/applied';
import { sameStateStep, type StepFact } from '../../entities/instance/events';
import type { Instance, InstanceState } from '../../entities/instance/instance';
import { type Volume, volumeChanged } from '../../entities/volume/volume';
import { assignAddresses, type Devices, diskBusOf, settledHardware } from '../../values/hardware';
import { ROOT_DISK } from '../../values/instance-spec';
import { checkSpec } from '../instances/create';
import { busyDisks, findInstance, wrongState } from '../instances/find';
import { beginJob } from '../jobs/begin';
import { busyChanging } from '../live/steps';
import { asExtraDisk, checkLeavable, diskHostOf } from '../volumes/disks';
import { aboutVolume, busyVolume } from '../volumes/find';
import { checkRoom } from '../volumes/space';
import { hostFor } from './snapshots';

export type AttachVolume = Readonly<{ instance: string; shortName?: string }>;

/** A guest is told it as its disk's serial number. */
const SHORT_NAME_PATTERN = /^[A-Za-z0-9-]{1,20}$/;

function checkShortName({ spec }: Instance, name: string): Refused | null {
  if (!SHORT_NAME_PATTERN.test(name))
    return refuse('invalid', `"${name}" will not do. Give one of up to 20 letters, digits and hyphens`, 'shortName');
  const isTaken = [ROOT_DISK, ...spec.disks.map((disk) => disk.name)].some(
    (each) => each.toLowerCase() === name.toLowerCase(),
  );
  return isTaken
    ? refuse('name-taken', `${spec.name} already has a disk named "${name}". Give another`, 'shortName')
    : null;
}

/** Saved memory and a guest on its way have their disks fixed. */
function checkChangeable(
  cluster: Cluster,
  instance: Instance,
  action: string,
  ...live: InstanceState[]
): Refused | null {
  const { run, state, memory, goal, hardware, spec } = instance;
  if (run ? !live.includes(state) : memory !== null || goal === 'destroyed')
    return wrongState(instance, action, ...live, 'stopped');
  if (run && spec.driver !== 'sim' && hardware?.version !== 2)
    return refuse('wrong-state', `${spec.name} has run since before it could take this live. Stop it first`);
  if (run && hardware?.version === 2 && diskBusOf(hardware.devices) === 'sata')
    return refuse('wrong-state', `${spec.name} has SATA disks, which cannot come or go while it runs. Stop it first`);
  return busyDisks(cluster, instance) ?? busyChanging(instance);
}

function checkReach(cluster: Cluster, volume: Volume, instance: Instance): Refused | null {
  const { run, spec } = instance;
  if (spec.ha && !cluster.pools.isShared(volume.pool))
    return refuse('conflict', `${spec.name} has ha, and the pool ${volume.pool} is not shared`);
  const host = run?.host ?? diskHostOf(cluster, instance) ?? spec.host;
  if (volume.made && volume.host !== null && host !== null && host !== volume.host) {
    const remedy = `Move it first, with \`drover volume move ${volume.name} --host ${host}\``;
    return refuse('conflict', `${volume.name} is on ${volume.host}, and ${spec.name} on ${host}. ${remedy}`);
  }
  const makers = volume.made ? volume.visited.flatMap((name) => cluster.hosts.named(name)) : [];
  const isOfItsKind = makers.length === 0 || makers.some(({ profile }) => profile?.drivers.includes(spec.driver));
  return isOfItsKind ? null : refuse('conflict', `only one of ${volume.name} and ${spec.name} is simulated`);
}

function devicesWith(instance: Instance, disks: readonly ExtraDisk[]): Devices | undefined {
  const [{ hardware }, spec] = [instance, appliedSpecOf(instance)];
  if (hardware?.version !== 2) return undefined;
  return assignAddresses({ ...spec, disks, diskBus: diskBusOf(hardware.devices) }, hardware.devices, hardware.nics);
}

const withDisks = (instance: Instance, disks: readonly ExtraDisk[]): StepFact =>
  sameStateStep('instance.disks-changed', instance, { hardware: settledHardware(instance) }, { spec: { disks } });

export const attachVolume = aboutVolume<AttachVolume>((volume, command, cluster, { newId }) => {
  const { project, name } = volume;
  const instance = findInstance(cluster, { project, instance: command.instance });
  if (isRefused(instance)) return instance;
  if (volume.instance === instance.id) return [];
  const owner = cluster.instances.get(volume.instance ?? '');
  if (owner) return refuse('in-use', `${name} is attached to ${owner.spec.name}. Detach it first`);
  const { shortName = name.slice(name.lastIndexOf('.') + 1) } = command;
  const disks = [...instance.spec.disks, asExtraDisk(volume, shortName)];
  const refusal =
    busyVolume(cluster, volume) ??
    checkChangeable(cluster, instance, 'take a volume', 'running', 'paused') ??
    checkShortName(instance, shortName) ??
    checkSpec(cluster, { disks }) ??
    checkReach(cluster, volume, instance);
  if (refusal) return refusal;
  if (!instance.run) return [volumeChanged(volume, { instance: instance.id, shortName }), withDisks(instance, disks)];
  // A pool with a fault has no room either, and the fault is what must be mended.
  const host = hostFor(cluster, instance, [volume], false);
  if (isRefused(host)) return host;
  const moreMiB = volume.reserved ? 0 : (volume.sizeMiB ?? 0);
  const shortage = checkRoom(cluster, { pool: volume.pool, host: host.name }, moreMiB, 'volume');
  if (shortage) return shortage;
  const details = { shortName, devices: devicesWith(instance, disks) };
  return beginJob(cluster, { id: newId(), kind: 'attach', host, volumes: [volume], instance, about: volume, details });
});

/** From then on the volume has `keep`. */
export const detachVolume = aboutVolume((volume, _command, cluster, { newId }) => {
  const instance = cluster.instances.get(volume.instance ?? '');
  if (!instance) return busyVolume(cluster, volume) ?? [];
  if (volume.shortName === ROOT_DISK)
    return refuse('conflict', `${volume.name} is the root disk of ${instance.spec.name}`);
  const refusal = checkChangeable(cluster, instance, 'give up a volume', 'running') ?? checkLeavable(instance, volume);
  if (refusal) return refusal;
  const disks = instance.spec.disks.filter(({ name }) => name !== volume.shortName);
  if (!instance.run) return [volumeChanged(volume, { instance: null, keep: true }), withDisks(instance, disks)];
  const host = hostFor(cluster, instance, [volume], false);
  if (isRefused(host)) return host;
  const details = { devices: devicesWith(instance, disks) };
  return beginJob(cluster, { id: newId(), kind: 'detach', host, volumes: [volume], instance, about: volume, details });
});
