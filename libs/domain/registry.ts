import type { Stamp } from './entity';

type Named = Readonly<{ name: string; project?: string }>;

const keyOf = ({ name, project = '' }: Named): string => `${project}/${name.toLowerCase()}`;

/** The live entities of one kind, in order of creation, by id and by name. Names ignore letter case. */
export class Registry<T extends Stamp> {
  private readonly byId = new Map<string, T>();
  private readonly byName = new Map<string, readonly string[]>();

  constructor(private readonly nameOf: (entity: T) => Named) {}

  get size(): number {
    return this.byId.size;
  }

  get(id: string): T | undefined {
    return this.byId.get(id);
  }

  values(): IterableIterator<T> {
    return this.byId.values();
  }

  named(name: string, project?: string): T[] {
    const ids = this.byName.get(keyOf({ name, project })) ?? [];
    return ids.map((id) => this.byId.get(id)).filter((entity) => entity !== undefined);
  }

  /** The one with that id, or else all with that name. */
  matching(ref: string, project?: string): T[] {
    const entity = this.byId.get(ref);
    return entity && this.nameOf(entity).project === project ? [entity] : this.named(ref, project);
  }

  /** An entity keeps its name for life. */
  put(entity: T): void {
    if (!this.byId.has(entity.id)) {
      const key = keyOf(this.nameOf(entity));
      this.byName.set(key, (this.byName.get(key) ?? []).concat(entity.id));
    }
    this.byId.set(entity.id, entity);
  }

  delete(id: string): void {
    const entity = this.byId.get(id);
    if (!entity) return;
    const key = keyOf(this.nameOf(entity));
    const others = (this.byName.get(key) ?? []).filter((other) => other !== id);
    if (others.length > 0) this.byName.set(key, others);
    else this.byName.delete(key);
    this.byId.delete(id);
  }
}

/** A registry that also lists its entities under the ids of others, such as units under their service. */
export class IndexedRegistry<T extends Stamp> extends Registry<T> {
  private readonly index = new Map<string, Map<string, T>>();

  constructor(
    nameOf: (entity: T) => Named,
    private readonly ownersOf: (entity: T) => readonly string[],
  ) {
    super(nameOf);
  }

  of(owner: string): T[] {
    return [...(this.index.get(owner)?.values() ?? [])];
  }

  override put(entity: T): void {
    const owners = this.ownersOf(entity);
    this.unlist(entity.id, owners);
    for (const owner of owners)
      this.index.set(owner, (this.index.get(owner) ?? new Map<string, T>()).set(entity.id, entity));
    super.put(entity);
  }

  override delete(id: string): void {
    this.unlist(id, []);
    super.delete(id);
  }

  private unlist(id: string, kept: readonly string[]): void {
    const before = this.get(id);
    for (const owner of before ? this.ownersOf(before) : []) {
      const listed = this.index.get(owner);
      if (!kept.includes(owner) && listed?.delete(id) && listed.size === 0) this.index.delete(owner);
    }
  }
}
