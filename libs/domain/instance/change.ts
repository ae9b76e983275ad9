import { differences } from '../differences';
import { checkSpec } from './create';
import { changed } from './events';
import { aboutInstance, type InstanceRef, wrongState } from './find';
import type { InstanceSpec } from './instance';

type Changeable = 'labels' | 'priority' | 'ha' | 'autostart' | 'retryBroken' | 'protected' | 'cores' | 'memoryMiB';

export type ChangeInstance = InstanceRef & Readonly<{ changes: Partial<Pick<InstanceSpec, Changeable>> }>;

export const changeInstance = aboutInstance<ChangeInstance>((instance, command, { settings }) => {
  const changes = differences(instance.spec, command.changes);
  if (!changes) return [];
  if (instance.goal === 'destroyed') return wrongState(instance, 'change', 'in any earlier state');
  const resized = changes.cores !== undefined || changes.memoryMiB !== undefined;
  if (resized && instance.state !== 'stopped') return wrongState(instance, 'be resized', 'stopped');
  return checkSpec({ ...changes, storage: instance.spec.storage }, settings) ?? [changed(instance, changes)];
});
