import assert from 'node:assert';
import { type Fact, firstStamp, type Logged, nextStamp, type Stamp } from '../entity';
import type { Options } from './options';

export const ENDPOINT_ROLES = ['provider', 'requirer', 'peer'] as const;
export const SCOPES = ['global', 'container'] as const;

export type CharmEndpoint = Readonly<{
  name: string;
  role: (typeof ENDPOINT_ROLES)[number];
  interface: string;
  scope: (typeof SCOPES)[number];
  /** These two are read and shown, and not enforced. */
  limit: number | null;
  optional: boolean;
}>;

/** What a charm's files say of it. Its `endpoints` are in order of name. */
export type CharmMetadata = Readonly<{
  name: string;
  summary: string;
  description: string;
  series: readonly string[];
  subordinate: boolean;
  endpoints: readonly CharmEndpoint[];
}>;

/** The blob is a tar archive that the gateway has written, in which nothing leads outside the folder. */
export type CharmContent = CharmMetadata & Readonly<{ options: Options; digest: string; sizeBytes: number }>;

type Stored = CharmContent & Readonly<{ project: string; revision: number; url: string }>;

/** One revision. It never changes. */
export type Charm = Stamp & Stored & Readonly<{ removed: boolean }>;

export type CharmFact = Fact<'charm.stored', Stored> | Fact<'charm.deleted', Pick<Stored, 'name' | 'project' | 'url'>>;

export function evolveCharm(charm: Charm | undefined, event: CharmFact & Logged): Charm {
  if (event.type === 'charm.stored') return { ...firstStamp(event), ...event.data, removed: false };
  assert(charm, `${event.stream}: ${event.type} came before charm.stored`);
  return { ...charm, ...nextStamp(event), removed: true };
}
