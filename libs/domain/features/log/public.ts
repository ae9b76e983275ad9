import type { ClusterEvent } from '../../cluster';

/**
 * All of an event that may leave the control plane. `private` never does. Nor does an entity's book-keeping, so that
 * it can change without breaking a consumer.
 */
export function publicData(event: ClusterEvent): Readonly<Record<string, unknown>> {
  // JSON leaves out what is undefined. A rest pattern would take several times as long.
  return 'status' in event.data ? { ...event.data, status: undefined } : event.data;
}

/** Whether a project's own members may see it. They must hear of a restore, since it may void what they have seen. */
export function isOfProject({ type, data }: ClusterEvent, project: string): boolean {
  if (type === 'cluster.restored') return true;
  if (type.startsWith('project.')) return 'name' in data && data.name === project;
  return !type.startsWith('token.') && 'project' in data && data.project === project;
}
