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
