/** What a host does. */
export const HOST_JOB_KINDS = [
  'snapshot',
  'revert',
  'delete-snapshot',
  'capture',
  'clone',
  'move',
  'attach',
  'detach',
  'grow',
] as const;

export type HostJobKind = (typeof HOST_JOB_KINDS)[number];

/** What a gateway does. */
export const GATEWAY_JOB_KINDS = ['fetch', 'image', 'import'] as const;

export type JobKind = HostJobKind | (typeof GATEWAY_JOB_KINDS)[number];

export const JOB_KINDS: readonly JobKind[] = [...HOST_JOB_KINDS, ...GATEWAY_JOB_KINDS];
