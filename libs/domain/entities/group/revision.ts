// A revision is a blueprint with all looked up and filled in, so that what it means cannot change after its commit.
import type { InstanceSpec } from '../../values/instance-spec';
import type { Check, DrainCommand } from './flavor';
import type { Blueprint, UpdateSpec } from './spec';

/** What a host is to do for a member, beyond running it. A report names the `id` that it is about. */
export type HealthPolicy = Readonly<{
  id: string;
  checks: readonly Check[];
  intervalMs: number;
  timeoutMs: number;
  /** How long the checks may fail before they have ever passed, and after. */
  startMs: number;
  graceMs: number;
  drains: readonly DrainCommand[];
}>;

export type UpdatePolicy = Required<Pick<UpdateSpec, 'maxUnavailable' | 'maxSurge' | 'onFailure'>> &
  Readonly<{
    timeoutMs: number;
    graceMs: number;
    last: string | null;
    never: string | null;
    maxParallel: number | null;
  }>;

export type Revision = Readonly<{
  number: number;
  createdAt: number;
  user: string;
  /** The revision that a rollback copied it from. */
  restores: number | null;
  blueprint: Blueprint;
  /** Of the template, its image's content, and the flavor. A member names its revision by this. */
  hash: string;
  /** A member, but for its name and NICs. */
  base: InstanceSpec;
  /** Where in the log its `host` was looked up. Without it, that counts as where its group began. */
  pinnedAt?: number;
  userData: string | null;
  /** Its health policy, under the key that the log has. */
  care: HealthPolicy | null;
  policy: UpdatePolicy;
}>;
