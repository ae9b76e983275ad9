// Promise 3: trouble in the control plane never stops a guest. Each end of a guest needs a cause, and that is taken from
// what the faults really did to its host, never from what drover made of them.
import assert from 'node:assert';
import {
  type ClusterEvent,
  DEFAULT_SETTINGS,
  type Group,
  type Host,
  idOf,
  type Instance,
  isEventOf,
} from '#libs/domain';
import type { Machine } from '../host/machine';
import type { Death, Watchdog } from '../host/watchdog';
import type { Observer, World } from '../world/world';
import { type Check, isOfBootTest } from './check';
import { chosenIn, followSteps, isUpToDate, membersOf, needsReplacing, isStaying } from './members';

const ENDS_GUESTS = ['StopInstance', 'RestartInstance', 'DestroyInstance', 'EvacuateInstance'];

/** A slot reader that is well renews within this time. */
const SLOT_READ_ROUND_MS = 1500;
/** A monitor judges a host by about this much of its past: a timeout, and the watch on its pulse. */
const VERDICT_MS = DEFAULT_SETTINGS.hostTimeoutMs + 4000;

export function troubleStopsNoGuest(world: World): Check {
  /** The runs that a user has asked to end. */
  const unwanted = new Set<string>();
  /** For each host, the highest epoch in which a monitor had good cause to mark it. */
  const deserved = new Map<string, number>();
  const isDeserved = ({ name }: Pick<Machine, 'name'>, epoch: number): boolean => (deserved.get(name) ?? 0) >= epoch;
  const groups = followGroups(world, unwanted);
  return {
    see(observation): void {
      groups(observation);
      switch (observation.kind) {
        case 'logged':
          return noteUnwanted(world, observation.event, unwanted);
        case 'condemned': {
          const { name, epoch } = observation.host;
          if (isCutOff(world, observation.host)) deserved.set(name, Math.max(epoch, deserved.get(name) ?? 0));
          return;
        }
        case 'stopped': {
          const { run, spec } = observation.guest.run;
          return assert(unwanted.has(run), `promise 3: ${spec.name} was stopped, and no user asked for that`);
        }
        case 'died': {
          const { guest, watchdog, death } = observation;
          const hasCause = isDeserved(guest.machine, watchdog.epoch) || isOwnFault(world, watchdog, death);
          return assert(hasCause, `promise 3: ${guest.run.spec.name} died (${death}), and its host was not cut off`);
        }
        case 'switched-off': {
          const { machine, epoch } = observation;
          const hasCause = isDeserved(machine, epoch) || ![...machine.guests.values()].some(({ isInUse }) => isInUse);
          return assert(hasCause, `promise 3: ${machine.name} was switched off, and was not cut off`);
        }
        default:
      }
    },
  };
}

function noteUnwanted({ log }: World, event: ClusterEvent, unwanted: Set<string>): void {
  if (!isEventOf('instance', event)) return;
  const hasLostLastUnit = event.command.type === 'StepUnit' && log.truth.units.of(idOf(event.stream)).length === 0;
  if (!hasLostLastUnit && !isOfBootTest(event.data.name) && !ENDS_GUESTS.includes(event.command.type)) return;
  const run = log.truth.instances.get(idOf(event.stream))?.run;
  if (run?.want === 'shutdown' || run?.want === 'gone') unwanted.add(run.id);
}

/** A group may end a member's guest only if it had cause when it chose that member. */
function followGroups(world: World, unwanted: Set<string>): Observer {
  const treatmentIn = followSteps(world);
  const [failedChecks, dispensable] = [new Set<string>(), new Set<string>()];
  return (observation) => {
    if (observation.kind === 'failed-check') failedChecks.add(observation.guest.run.instance);
    const treatment = observation.kind === 'logged' ? treatmentIn(observation.event) : undefined;
    if (!treatment?.before) return;
    const { group, before, after } = treatment;
    const isIll = failedChecks.has(before.id) && before.run?.health?.state === 'unhealthy';
    if (before.member?.dismissed || (chosenIn(treatment) && (isIll || isDispensable(world, group, before))))
      dispensable.add(before.id);
    const run = after?.run;
    if (dispensable.has(before.id) && (run?.want === 'shutdown' || run?.want === 'gone')) unwanted.add(run.id);
  };
}

/** A user asked for fewer members or for others, or it has been given up on a silent host where failover cannot help. */
function isDispensable(world: World, group: Group, member: Instance): boolean {
  if (group.goal !== 'kept' || (!isUpToDate(group, member) && needsReplacing(group, member))) return true;
  if (membersOf(world, group).filter(isStaying).length >= group.size) return true;
  return member.state === 'orphaned' && !member.run?.guarded && !group.logicalIds;
}

/** Its heartbeats were lost on the way, or it had neither an agent nor a pulse to show that it lives. */
function isCutOff(world: World, { name, liveness }: Host): boolean {
  if (liveness === 'fenced' || world.network.unheard.had(name, VERDICT_MS)) return true;
  const { watchdog } = world.machineOf(name);
  const lackedWatchdog = !watchdog?.isAlive || watchdog.frozenUntil > world.clock.now - VERDICT_MS;
  return wasAway(world, name, VERDICT_MS) && (lackedWatchdog || lackedSlot(world, name, VERDICT_MS));
}

function isOwnFault(world: World, { machine, frozenUntil }: Watchdog, death: Death): boolean {
  if (death !== 'lapsed') return death === 'killed';
  if (frozenUntil > world.clock.now - SLOT_READ_ROUND_MS) return true;
  return lackedSlot(world, machine.name, SLOT_READ_ROUND_MS) && lackedGrants(world, machine.name, VERDICT_MS);
}

const wasAway = ({ programs }: World, name: string, withinMs: number): boolean =>
  programs.get(name)?.wasAway(withinMs) ?? true;

const lackedSlot = (world: World, host: string, withinMs: number): boolean =>
  world.storage.hindered.had(host, withinMs) || wasAway(world, `slot-reader-${host}`, withinMs);

function lackedGrants(world: World, host: string, withinMs: number): boolean {
  const { log, network } = world;
  const [logged] = log.truth.hosts.named(host);
  if (logged?.liveness !== 'up' || network.disturbed.had(host, withinMs) || wasAway(world, host, withinMs)) return true;
  return world
    .all('monitor')
    .every(
      ({ name }) => wasAway(world, name, withinMs) || log.away.had(name, withinMs) || log.slow.had(name, withinMs),
    );
}
