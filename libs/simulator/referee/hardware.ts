// Live changes: a guest never has more than it holds, is billed for no more than it has, and its memory goes only into
// the machine that it came from. In the end the log has what the guest has.
import assert from 'node:assert';
import type { RunSpec } from '#libs/control';
import { appliedSpecOf, type ClusterEvent, heldSpecOf, idOf, isEventOf, isSame, pendingChangesOf } from '#libs/domain';
import { HOST_SIZE } from '../host/agent';
import type { Guest } from '../host/guest';
import type { World } from '../world/world';
import { type Check, guestsOf, instancesOf } from './check';

type Sized = Readonly<{ cores: number; memoryMiB: number; nics: readonly Readonly<{ mac: string }>[] }>;

const sizeOf = ({ cores, memoryMiB, nics }: Sized): unknown => [cores, memoryMiB, nics.map(({ mac }) => mac)];

const machineOf = (spec: RunSpec): unknown => [sizeOf(spec), spec.hardware?.growth, spec.hardware?.nics];

export function hardwareIsAsLogged(world: World): Check {
  /** By the id of the run that was suspended. */
  const saved = new Map<string, unknown>();
  return {
    see(observation) {
      if (observation.kind === 'logged') checkEvent(world, observation.event);
      if (observation.kind === 'changed') checkHeld(world, observation.guest);
      if (observation.kind === 'saved') saved.set(observation.guest.run.run, machineOf(observation.guest.run.spec));
      if (observation.kind === 'arrives') checkRebuilt(observation.guest, machineOf(observation.from));
      if (observation.kind !== 'executes' || observation.guest.hasChanged) return;
      const { resume } = observation.guest.run.spec;
      for (const [run, machine] of resume ? saved : [])
        if (resume?.id.includes(run)) checkRebuilt(observation.guest, machine);
    },
    whatIsUnsettled: () => whichDiffers(world),
  };
}

function checkRebuilt({ run: { spec } }: Guest, machine: unknown): void {
  assert(isSame(machineOf(spec), machine), `hardware: the memory of ${spec.name} went into another machine`);
}

/** The guest of the run that the log has, unless the log has yet to hear what a restore has lost. */
function guestOf(world: World, instance: string): Guest | undefined {
  const { root, instances } = world.log.truth;
  const run = root.recovering ? undefined : instances.get(instance)?.run?.id;
  return guestsOf(world, instance).find((guest) => guest.isInUse && guest.run.run === run);
}

function checkHeld(world: World, guest: Guest): void {
  const { instance: id, spec } = guest.run;
  const instance = world.log.truth.instances.get(id);
  if (!instance || guestOf(world, id) !== guest) return;
  const held = heldSpecOf(instance);
  assert(spec.cores <= held.cores && spec.memoryMiB <= held.memoryMiB, `hardware: ${spec.name} has more than it holds`);
  const isHeld = spec.nics.every(({ mac }) => world.log.truth.instances.hasMac(mac));
  assert(isHeld, `hardware: ${spec.name} has a NIC whose MAC is free`);
}

function checkEvent(world: World, event: ClusterEvent): void {
  const guest = isEventOf('instance', event) ? guestOf(world, idOf(event.stream)) : undefined;
  if (!guest || !isEventOf('instance', event)) return;
  checkHeld(world, guest);
  const { name, cores, memoryMiB, host, spec: asked } = event.data;
  const { spec } = guest.run;
  assert(cores <= spec.cores && memoryMiB <= spec.memoryMiB, `hardware: ${name} is billed for more than it has`);
  if (event.type === 'instance.applied')
    assert(cores === spec.cores && memoryMiB === spec.memoryMiB, `hardware: ${name} is billed for less than it has`);
  const instance = world.log.truth.instances.get(idOf(event.stream));
  const tookCores = event.type === 'instance.changed' && asked?.cores !== undefined && asked.cores > spec.cores;
  const taken = world.log.truth.instances.on(host ?? '').cores;
  if (tookCores && instance?.run?.change === undefined && !hasUnknownGuest(world, host))
    assert(taken <= HOST_SIZE.cores, `promise 2: ${host ?? ''} is overfull`);
}

/** An adopted guest is there whether it fits or not. */
const hasUnknownGuest = ({ log }: World, host: string | null): boolean =>
  log.truth.instances.guestsOn(host ?? '').some(({ claimedBy }) => claimedBy !== undefined) ||
  log.truth.root.generation > 1;

function whichDiffers(world: World): string | undefined {
  for (const instance of instancesOf(world)) {
    const guest = guestOf(world, instance.id);
    if (!guest || !world.machineOf(guest.machine.name).isOn) continue;
    const { name } = instance.spec;
    if (pendingChangesOf(world.log.truth, instance).some(({ why }) => why.code === 'change-under-way'))
      return `a change of ${name} is under way`;
    if (!isSame(sizeOf(appliedSpecOf(instance)), sizeOf(guest.run.spec)))
      return `${name} has other hardware than the log says`;
  }
  return undefined;
}
