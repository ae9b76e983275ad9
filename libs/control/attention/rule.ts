import type { Cluster } from '#libs/domain';

export type Concern = Readonly<{
  kind: 'cluster' | 'host' | 'pool' | 'group' | 'service' | 'unit' | 'instance' | 'store' | 'backup-plan' | 'backup';
  name: string | null;
  project?: string;
  detail: string;
}>;

export const PROPOSING = ['scheduler', 'orchestrator', 'backup-worker'] as const;

export type Proposing = (typeof PROPOSING)[number];

/** What a gateway knows that the log does not. */
export type Signals = Readonly<{
  /** Why no change can be made. */
  writeFault?: string;
  /** Why NATS may still admit revoked logins. */
  revocationFault?: string;
  /** How far the manager's wall clock is ahead of the log's time. */
  clockLeadMs?: number;
  /** The log's time. */
  nowMs?: number;
  monitorIsHeard: boolean;
  /** The services of which no process is heard. */
  absent?: readonly Proposing[];
  /** The hosts that two agents claim. */
  contested: readonly string[];
  /** What the fence of a host that is down waits for. */
  fenceOf: (host: string) => string | null;
}>;

/** An admin is told of everything. Anyone else is told of no hosts, and of one project at most. */
export type Audience = Readonly<{ isAdmin: true } | { isAdmin: false; project: string | undefined }>;

export type RuleContext = Readonly<{ cluster: Cluster; signals: Signals; audience: Audience }>;

/**
 * Says what is wrong with one subject and, where it can, what to do; or nothing. Every read of the cluster asks it of
 * every subject, so it looks at the subject's own fields before it works anything out.
 */
export type Rule<Subject> = (subject: Subject, context: RuleContext) => string | null;
