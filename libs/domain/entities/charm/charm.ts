import assert from 'node:assert';
import { type Fact, firstStamp, type Logged, nextStamp, type Stamp } from '../../basics/entity';
import type { EntityKind } from '../../basics/kind';
import { Registry } from '../../basics/registry';
import type { CharmMetadata } from '../../values/charm-metadata';
import type { Options } from '../../values/charm-options';

/** The blob is a tar archive that the gateway has written, in which nothing leads outside the folder. */
export type CharmContent = CharmMetadata & Readonly<{ options: Options; digest: string; sizeBytes: number }>;

type Stored = CharmContent & Readonly<{ project: string; revision: number; url: string }>;

/** One revision. It never changes. */
export type Charm = Stamp & Stored & Readonly<{ removed: boolean }>;

export type CharmFact = Fact<'charm.stored', Stored> | Fact<'charm.deleted', Pick<Stored, 'name' | 'project' | 'url'>>;

function evolveCharm(charm: Charm | undefined, event: CharmFact & Logged): Charm {
  if (event.type === 'charm.stored') return { ...firstStamp(event), ...event.data, removed: false };
  assert(charm, `${event.stream}: ${event.type} came before charm.stored`);
  return { ...charm, ...nextStamp(event), removed: true };
}

export const CHARM_KIND: EntityKind<Charm, CharmFact> = {
  events: {
    'charm.stored': 'A revision of a charm was uploaded',
    'charm.deleted': 'It was deleted',
  },
  evolve: evolveCharm,
  newRegistry: () => new Registry((charm) => charm),
};
