/** Subjects that only services may use. Those that hosts use are in libs/control. */
export const SUBJECTS = {
  /** Batches of submissions, answered by the active manager. */
  commands: 'drover.commands',
  /** Committed events, secrets and all. */
  log: 'drover.log',
  /** What each monitor knows of overdue hosts. */
  liveness: 'drover.liveness',
  /** Each scheduler's and orchestrator's word that it is there. */
  presence: 'drover.presence',
  /** How far each gateway is with its jobs. */
  gatewayWork: 'drover.gateway-work',
  /** Each monitor's messages to itself. */
  echo: 'drover.echo',
} as const;
