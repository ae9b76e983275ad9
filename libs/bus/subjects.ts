/** Subjects that only services may use. Those that hosts use are in libs/control. */
export const SUBJECTS = {
  /** Batches of submissions, answered by the active manager. */
  commands: 'drover.commands',
  /** Committed events, secrets and all. */
  log: 'drover.log',
  /** What each monitor knows of overdue hosts. */
  liveness: 'drover.liveness',
  /** Each scheduler's, orchestrator's and backup-worker's word that it is there. */
  presence: 'drover.presence',
  /** How far each gateway and backup-worker is with its jobs. */
  jobProgress: 'drover.job-progress',
  /** Asks a backup-worker what a backup says of itself. */
  backupContents: 'drover.backup-contents',
  /** Asks a gateway to offer a backup of the control plane. */
  controlPlaneBackup: 'drover.control-plane-backup',
  /** Each monitor's messages to itself. */
  echo: 'drover.echo',
} as const;

/** Where one service offers bytes to another. The name is a job's id, or is random. */
export const bytesSubject = (name: string): string => `drover.bytes.${name}`;
