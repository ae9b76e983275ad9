import { type ClusterEvent, idOf } from '#libs/domain';
import type { Observation } from './world/observation';

const describeEvent = ({ type, stream, actor, data }: ClusterEvent): string =>
  [
    type,
    'name' in data && data.name,
    'meter' in data && `${data.state} ${data.host ?? ''} ${data.reason ?? ''}`,
    'size' in data && `of ${data.size} at ${data.revision} ${data.reason ?? ''}`,
    'hook' in data && `${data.hook ?? ''} ${data.remote ?? ''} ${data.error ?? ''}`,
    'subject' in data && `${data.kind} of ${data.subject.name} ${idOf(stream).slice(0, 4)} ${data.reason ?? ''}`,
    'health' in data && data.health,
    'epoch' in data && `in epoch ${data.epoch}`,
    'by' in data && `by ${data.by}`,
    type === 'cluster.configured' && JSON.stringify(data.settings),
    `(${actor})`,
  ]
    .filter(Boolean)
    .join(' ');

/** A line for a seed's story, if it is worth one. */
export function narrate(observation: Observation): string | undefined {
  switch (observation.kind) {
    case 'fault':
      return `fault: ${observation.what}`;
    case 'logged':
      return describeEvent(observation.event);
    case 'executes':
    case 'stopped':
      return `guest ${observation.guest.run.spec.name} ${observation.kind} on ${observation.guest.machine.name}`;
    case 'hook-began':
      return `${observation.run.context.unit} runs ${observation.run.context.hook}`;
    case 'died':
      return `guest ${observation.guest.run.spec.name} died on ${observation.guest.machine.name}: ${observation.death}`;
    case 'condemned':
    case 'marked':
      return `${observation.host.name} is ${observation.kind} in epoch ${observation.host.epoch}`;
    case 'switched-off':
      return `${observation.machine.name} is switched off`;
    default:
      return undefined;
  }
}
