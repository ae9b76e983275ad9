import type { Stamp } from './entity';

type Named = Readonly<{ name: string; project?: string }>;

/** The live entities of one kind, in order of creation, by id and by name. Names ignore letter case. */
export class Registry<T extends Stamp> {
  private readonly byId = new Map<string, T>();
  /** Ids, by project and then by name in lower case. */
  private readonly byName = new Map<string | undefined, Map<string, readonly string[]>>();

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
    const found: T[] = [];
    const names = this.byName.get(project);
    for (const id of names?.get(name) ?? names?.get(name.toLowerCase()) ?? []) {
      const entity = this.byId.get(id);
      if (entity) found.push(entity);
    }
    return found;
  }

  /** The one with that id, or else all with that name. */
  matching(ref: string, project?: string): T[] {
    const entity = this.byId.get(ref);
    return entity && this.nameOf(entity).project === project ? [entity] : this.named(ref, project);
  }

  /** An entity keeps its name for life. */
  put(entity: T): void {
    if (!this.byId.has(entity.id)) this.relist(entity, (ids) => ids.concat(entity.id));
    this.byId.set(entity.id, entity);
  }

  delete(id: string): void {
    const entity = this.byId.get(id);
    if (entity) this.relist(entity, (ids) => ids.filter((other) => other !== id));
    this.byId.delete(id);
  }

  private relist(entity: T, change: (ids: readonly string[]) => readonly string[]): void {
    const { name, project } = this.nameOf(entity);
    const names = this.byName.get(project) ?? new Map<string, readonly string[]>();
    const key = name.toLowerCase();
    const ids = change(names.get(key) ?? []);
    if (ids.length > 0) names.set(key, ids);
    else names.delete(key);
    if (names.size > 0) this.byName.set(project, names);
    else this.byName.delete(project);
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

  hasAnyOf(owner: string): boolean {
    return this.index.has(owner);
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
