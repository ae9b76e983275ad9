import type { ClusterEvent } from './events';

/**
 * All of an event that may leave the control plane. `private` never does. Nor does an entity's book-keeping, so that
 * it can change without breaking a consumer.
 */
export function publicData(event: ClusterEvent): object {
  if (!('status' in event.data)) return event.data;
  const { status, ...data } = event.data;
  return data;
}

/** Whether a project's own members may see it. */
export function isOfProject({ type, data }: ClusterEvent, project: string): boolean {
  if (type.startsWith('project.')) return 'name' in data && data.name === project;
  return !type.startsWith('token.') && 'project' in data && data.project === project;
}
