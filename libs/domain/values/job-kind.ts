/** What a host does by itself. */
const DISK_JOB_KINDS = [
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

/** What a backup-worker does with disks that a host exports to it. */
const EXPORT_JOB_KINDS = ['backup', 'restore'] as const;

/** An `import` is a host's if it is of another platform's machine, and a gateway's if it is of an export. */
export const HOST_JOB_KINDS = [...DISK_JOB_KINDS, ...EXPORT_JOB_KINDS, 'import'] as const;

// The generator of the events' schema cannot read a spread, so these types are put together from the parts.
export type HostJobKind = (typeof DISK_JOB_KINDS)[number] | (typeof EXPORT_JOB_KINDS)[number] | 'import';

/** What a gateway does. */
export const GATEWAY_JOB_KINDS = ['fetch', 'image', 'import'] as const;

/** These need a store to themselves, as restic does. */
export const EXCLUSIVE_JOB_KINDS = ['check', 'prune', 'repair'] as const;

/** These share a store with others, and no host has a job for them. */
const SHARING_JOB_KINDS = [
  'instant-restore',
  'verify',
  'get-file',
  'boot-test',
  'control-plane-backup',
  'open-store',
  'scan',
  'copy',
] as const;

const WORKER_JOB_KINDS = [...EXPORT_JOB_KINDS, ...SHARING_JOB_KINDS, ...EXCLUSIVE_JOB_KINDS] as const;

export type WorkerJobKind =
  (typeof EXPORT_JOB_KINDS)[number] | (typeof SHARING_JOB_KINDS)[number] | (typeof EXCLUSIVE_JOB_KINDS)[number];

export const JOB_KINDS = [...DISK_JOB_KINDS, ...GATEWAY_JOB_KINDS, ...WORKER_JOB_KINDS] as const;

export type JobKind = HostJobKind | (typeof GATEWAY_JOB_KINDS)[number] | WorkerJobKind;

export const isHostKind = (kind: JobKind): kind is HostJobKind => HOST_JOB_KINDS.some((each) => each === kind);

export const isWorkerKind = (kind: JobKind): kind is WorkerJobKind => WORKER_JOB_KINDS.some((each) => each === kind);

export const isExclusiveKind = (kind: JobKind): boolean => EXCLUSIVE_JOB_KINDS.some((each) => each === kind);
