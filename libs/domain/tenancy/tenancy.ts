import assert from 'node:assert';
import { type Fact, firstStamp, type Logged, nextStamp, type Stamp } from '../entity';

export const DEFAULT_PROJECT = 'default';
export const ADMIN_USER = 'admin';

/** The actors that are not users. No user may have one of these names, so the log cannot be misread. */
export const SERVICE_ACTORS: readonly string[] = [
  'scheduler',
  'orchestrator',
  'host-monitor',
  'cluster-manager',
  'accounting-sink',
  'node-agent',
];

export const RESOURCES = ['instances', 'cores', 'memoryMiB', 'diskMiB'] as const;

export type Amounts = Readonly<Record<(typeof RESOURCES)[number], number>>;

/** What it leaves out has no limit. */
export type Quota = Partial<Amounts>;

/** `maxPriority` is the highest that its members may give an instance. */
export type ProjectOptions = Readonly<{ quota: Quota; constraints: string; maxPriority: number }>;
export type UserOptions = Readonly<{ description: string; disabled: boolean }>;

type Named = Readonly<{ name: string }>;

type Tenant<Options> = Stamp & Named & Options & Readonly<{ removed: boolean }>;

export type Project = Tenant<ProjectOptions>;
export type User = Tenant<UserOptions>;

/** Each event has all of the options. */
export type ProjectFact = Fact<'project.created' | 'project.changed' | 'project.deleted', Named & ProjectOptions>;
export type UserFact = Fact<'user.created' | 'user.changed' | 'user.deleted', Named & UserOptions>;

export const PLAIN_PROJECT: ProjectOptions = { quota: {}, constraints: '', maxPriority: 0 };
export const PLAIN_USER: UserOptions = { description: '', disabled: false };

export function evolveTenant<Options>(
  tenant: Tenant<Options> | undefined,
  event: Fact<string, Named & Options> & Logged,
): Tenant<Options> {
  assert(tenant ?? event.version === 1, `${event.stream}: ${event.type} came before its creation`);
  return {
    ...(tenant ?? firstStamp(event)),
    ...nextStamp(event),
    ...event.data,
    removed: event.type.endsWith('.deleted'),
  };
}
