import type { Logged, Stamp } from './entity';
import type { Registry } from './registry';

/** All that the cluster needs to know of one kind of entity. */
export type EntityKind<Entity extends Stamp, Fact extends { type: string }, Live = Registry<Entity>> = Readonly<{
  /** What each type of its events means. */
  events: Readonly<Record<Fact['type'], string>>;
  evolve: (entity: Entity | undefined, event: Fact & Logged) => Entity;
  /** Holds the live ones, with any indexes. */
  newRegistry: () => Live;
}>;
