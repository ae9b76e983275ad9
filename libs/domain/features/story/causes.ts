// Why one of an instance's events happened. The log names no causes, but a command is atomic: its type and its other
// events say what set it off. A drain and a group act through later commands, so those are traced to their last request.
import type { ClusterEvent, EventOf } from '../../cluster';
import type { FenceProof } from '../../entities/host/host';
import type { Instance } from '../../entities/instance/instance';
import { SHUTDOWN_DRAIN } from '../drain/shutdown';
import { closed, who } from './sentences';

/** `event` is the one that the sentence tells of, if that is not the step itself. */
export type Cause = Readonly<{ text: string; event: ClusterEvent | null }>;

type Step = EventOf<'instance'>;
type Events = readonly ClusterEvent[];
type Type = ClusterEvent['type'];

/** The events that can explain another of their own command. So can the end of an instance's predecessor. */
export const COMPANION_TYPES: readonly Type[] = [
  'host.down',
  'host.up',
  'host.fenced',
  'host.removed',
  'host.uncordoned',
  'group.committed',
  'group.repaired',
  'service.deployed',
  'service.grew',
  'unit.removed',
  'cluster.restored',
];

const UPDATE_TYPES: readonly Type[] = ['group.committed', 'group.rolling-back', 'group.updated'];
const SIZE_TYPES: readonly Type[] = ['group.committed', 'group.scaled'];

/** The events that can explain a later command. */
export const BACKGROUND_TYPES: readonly Type[] = [
  'host.draining',
  'group.destroying',
  'group.repaired',
  'group.scaled',
  ...UPDATE_TYPES,
];

/** The hosts and the group whose background these steps need. */
export type BackgroundScope = Readonly<{ hosts: readonly string[]; group: string | null }>;

export const backgroundScopeOf = ({ member }: Instance, steps: Events): BackgroundScope => ({
  hosts: steps.flatMap(({ command, data }) =>
    command.type === 'EvacuateInstance' && 'host' in data ? (data.host ?? []) : [],
  ),
  group: steps.some(({ command }) => command.type === 'StepGroup') ? (member?.group ?? null) : null,
});

export const because = (event: ClusterEvent | null, text: string): Cause => ({ text: closed(text), event });

const FENCE_PROOFS = {
  lease: 'its lease had run out',
  surrender: 'it had given up its ha guests',
  'power-off': 'it had been powered off',
};

const proofIn = (by: FenceProof, actor: string): string =>
  by === 'operator' ? `${actor} said that it was off` : FENCE_PROOFS[by];

function companionCause(step: Step, event: ClusterEvent): Cause | null {
  const isBirth = step.type === 'instance.created';
  switch (event.type) {
    case 'host.down':
      return because(event, `${event.data.name} had fallen silent`);
    case 'host.up':
      return step.type === 'instance.returned' ? because(event, `${event.data.name} was heard again`) : null;
    case 'host.fenced':
      return because(event, `${event.data.name} was silent, and was fenced: ${proofIn(event.data.by, event.actor)}`);
    case 'host.removed':
      return because(event, `${who(event)} removed the host ${event.data.name}`);
    case 'host.uncordoned':
      return because(event, `${who(event)} uncordoned ${event.data.name}`);
    case 'group.committed':
      return because(event, `${who(event)} committed revision ${event.data.revision} of the group ${event.data.name}`);
    case 'group.repaired':
      return repairCause(event);
    case 'service.deployed':
    case 'service.grew':
      return isBirth ? because(event, `It was for a unit of the service ${event.data.name}`) : null;
    case 'unit.removed':
      return step.data.status.goal === 'destroyed'
        ? because(event, `Its last unit, ${event.data.name}, was removed`)
        : null;
    case 'cluster.restored':
      return because(event, 'The log had been restored to an earlier point');
    case 'instance.destroyed':
      return isBirth && event.data.name === step.data.name
        ? because(event, `It took the place of the ${event.data.name} that had just been destroyed`)
        : null;
    default:
      return null;
  }
}

const repairCause = (event: EventOf<'group'>): Cause =>
  because(event, `The group ${event.data.name} was replacing failed members: ${event.data.reason ?? 'no reason'}`);

function drainCause(step: Step, background: Events): Cause | null {
  const { host } = step.data;
  if (step.data.status.migration?.drain === SHUTDOWN_DRAIN.since)
    return because(null, `Its host ${host ?? ''} was shutting down`);
  const drain = background.findLast(({ type, data }) => type === 'host.draining' && data.name === host);
  if (!drain) return null;
  const stops = step.type === 'instance.migrating' ? '' : ', and to stop what could not move';
  return because(drain, `${who(drain)} had asked to drain ${host ?? ''}${stops}`);
}

function updateCause(event: EventOf<'group'>): Cause {
  const { name, revision, reason } = event.data;
  return event.type === 'group.rolling-back'
    ? because(event, `The group ${name} was rolling back: ${reason ?? `${event.actor} asked for that`}`)
    : because(event, `The group ${name} was updating to revision ${revision}, which ${event.actor} had committed`);
}

const isOfGroup = (event: ClusterEvent): event is ClusterEvent & EventOf<'group'> => event.type.startsWith('group.');

function groupCause(step: Step, background: Events): Cause | null {
  const events = background.filter(isOfGroup);
  const latest = (types: readonly Type[]): EventOf<'group'> | undefined =>
    events.findLast(({ type }) => types.includes(type));
  const [last, update, sized] = [events.at(-1), latest(UPDATE_TYPES), latest(SIZE_TYPES)];
  const isBirth = step.type === 'instance.created';
  if (!last || !sized) return null;
  if (update && step.type === 'instance.changed') return updateCause(update);
  if (last.type === 'group.destroying')
    return because(last, `${who(last)} had asked to destroy the group ${last.data.name}`);
  if (!isBirth && last.type === 'group.repaired' && last.data.instances?.includes(step.data.name))
    return repairCause(last);
  if (last.type !== 'group.scaled' && update?.data.status.update?.state === 'rolling') return updateCause(update);
  const { name, size } = sized.data;
  const need = isBirth ? 'was short of' : 'did not need it for';
  return because(sized, `The group ${name} ${need} the size of ${size} that ${sized.actor} had asked for`);
}

/** For the steps whose own sentence names nobody. */
const REQUESTS: Readonly<Record<string, string>> = {
  StartInstance: 'start it',
  StartInstances: 'start it, along with others',
  ResumeInstance: 'resume it',
  StopInstance: 'stop it',
  StopInstances: 'stop it, along with others',
  RestoreBackup: 'restore it in place from a backup, and to start it at once',
  DestroyInstance: 'destroy it',
  DestroyInstances: 'destroy it, along with others',
};

/** By the command that created it. */
const ORIGINS: Readonly<Record<string, string>> = {
  ImportInstance: 'It came from an export',
  RestoreBackup: 'It came from a backup',
  BeginBootTest: 'A plan was testing whether a backup boots',
};

const IMPERSONAL: readonly Type[] = ['instance.queued', 'instance.stopped', 'instance.destroyed'];

function ownCause(step: Step): Cause | null {
  const { type, command } = step;
  const request = IMPERSONAL.includes(type) && REQUESTS[command.type];
  if (request) return because(null, `${who(step)} asked to ${request}`);
  const origin = type === 'instance.created' && ORIGINS[command.type];
  if (origin) return because(null, origin);
  if (command.type === 'EndWork') return because(null, 'Its boot test had ended');
  if (command.type === 'AdoptRun' && type === 'instance.adopted')
    return because(null, 'The log did not know of that run');
  if (command.type === 'RecoverHost')
    return because(null, 'The log had been restored, and its host said what it really ran');
  if (command.type === 'EndRecovery') return because(null, 'A successor had been made in events that a restore lost');
  if (type !== 'instance.queued') return null;
  if (step.data.reasonCode === 'host-shut-down')
    return because(null, `Its run had ended, as ${step.data.reason ?? ''}`);
  if (command.type === 'ExpireDeadline') return because(null, 'Its wait after the last failure was over');
  return command.type === 'ReportHost' ? because(null, 'Its old run had ended') : null;
}

/** `background` is in the log's order. */
export function causeOf(step: Step, companions: Events, background: Events): Cause | null {
  const causes = companions.flatMap((event) => companionCause(step, event) ?? []);
  const direct = causes.find(({ event }) => event?.type === 'instance.destroyed') ?? causes[0];
  if (direct) return direct;
  const earlier = (): ClusterEvent[] => background.filter(({ position }) => position < step.position);
  if (step.command.type === 'EvacuateInstance') return drainCause(step, earlier());
  if (step.command.type === 'StepGroup' && step.type !== 'instance.drain-failed') return groupCause(step, earlier());
  return ownCause(step);
}
