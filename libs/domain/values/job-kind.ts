/** What a host does. */
export const HOST_JOB_KINDS = [
  ...(['snapshot', 'revert', 'delete-snapshot', 'capture'] as const),
  ...(['clone', 'move', 'attach', 'detach', 'grow'] as const),
];

export type HostJobKind = (typeof HOST_JOB_KINDS)[number];

/** What a gateway does. */
export const GATEWAY_JOB_KINDS = ['fetch', 'import'] as const;

export const JOB_KINDS = [...HOST_JOB_KINDS, ...GATEWAY_JOB_KINDS];

export type JobKind = (typeof JOB_KINDS)[number];
