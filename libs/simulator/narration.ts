import type { ClusterEvent } from '#libs/domain';
import type { Happening } from './world/happening';

const describeEvent = ({ type, actor, data }: ClusterEvent): string =>
  [
    type,
    'name' in data && data.name,
    'meter' in data && `${data.state} ${data.host ?? ''} ${data.reason ?? ''}`,
    'size' in data && `of ${data.size} at ${data.revision} ${data.reason ?? ''}`,
    'hook' in data && `${data.hook ?? ''} ${data.remote ?? ''} ${data.error ?? ''}`,
    'health' in data && data.health,
    'epoch' in data && `in epoch ${data.epoch}`,
    'by' in data && `by ${data.by}`,
    type === 'cluster.configured' && JSON.stringify(data.settings),
    `(${actor})`,
  ]
    .filter(Boolean)
    .join(' ');

/** A line for a seed's story, if it is worth one. */
export function narrate(happening: Happening): string | undefined {
  switch (happening.kind) {
    case 'fault':
      return `fault: ${happening.what}`;
    case 'logged':
      return describeEvent(happening.event);
    case 'executes':
    case 'stopped':
      return `guest ${happening.guest.run.spec.name} ${happening.kind} on ${happening.guest.machine.name}`;
    case 'hook-began':
      return `${happening.run.context.unit} runs ${happening.run.context.hook}`;
    case 'died':
      return `guest ${happening.guest.run.spec.name} died on ${happening.guest.machine.name}: ${happening.death}`;
    case 'condemned':
    case 'marked':
      return `${happening.host.name} is ${happening.kind} in epoch ${happening.host.epoch}`;
    case 'switched-off':
      return `${happening.machine.name} is switched off`;
    default:
      return undefined;
  }
}
