import type { Stamp } from './entity';

type Named = Readonly<{ name: string; project?: string }>;

/** Nearly every name has one owner, and a list for each would double the size of the index. */
type Owners = string | readonly string[];

const idsOf = (owners: Owners = []): readonly string[] => (typeof owners === 'string' ? [owners] : owners);

export const copyOfMaps = <K, Inner, V>(maps: ReadonlyMap<K, ReadonlyMap<Inner, V>>): Map<K, Map<Inner, V>> =>
  new Map(Array.from(maps, ([key, map]) => [key, new Map(map)]));

/** The live entities of one kind, in order of creation, by id and by name. Names ignore letter case. */
export class Registry<T extends Stamp> {
  private byId = new Map<string, T>();
  /** Ids, by project and then by name in lower case. */
  private byName = new Map<string | undefined, Map<string, Owners>>();
  /** A `#` field, so that it does not tell apart two registries that hold the same. */
  #revision = 0;

  constructor(private readonly nameOf: (entity: T) => Named) {}

  /** It grows with each change. */
  get revision(): number {
    return this.#revision;
  }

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
    for (const id of idsOf(names?.get(name) ?? names?.get(name.toLowerCase()))) {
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

  /** A registry whose entities can change their names calls `rename` too. */
  put(entity: T): void {
    this.#revision += 1;
    const { size } = this.byId;
    if (this.byId.set(entity.id, entity).size > size) this.list(entity);
  }

  delete(id: string): void {
    this.#revision += 1;
    const entity = this.byId.get(id);
    if (entity) this.delist(entity);
    this.byId.delete(id);
  }

  /** The same as to `put` all that the other has into an empty one, in a fraction of the time. */
  copyFrom(other: this): void {
    this.byId = new Map(other.byId);
    this.byName = copyOfMaps(other.byName);
  }

  protected rename(before: T, after: T): void {
    this.delist(before);
    this.list(after);
  }

  private list(entity: T): void {
    const { name, project } = this.nameOf(entity);
    const names = this.byName.get(project) ?? new Map<string, Owners>();
    const key = name.toLowerCase();
    const others = names.get(key);
    if (names.size === 0) this.byName.set(project, names);
    names.set(key, others === undefined ? entity.id : idsOf(others).concat(entity.id));
  }

  private delist(entity: T): void {
    const { name, project } = this.nameOf(entity);
    const names = this.byName.get(project);
    const key = name.toLowerCase();
    const others = idsOf(names?.get(key)).filter((id) => id !== entity.id);
    if (others.length > 0) names?.set(key, others);
    else if (names?.delete(key) && names.size === 0) this.byName.delete(project);
  }
}

/** A registry that also lists its entities under the ids of others, such as units under their service. */
export class IndexedRegistry<T extends Stamp> extends Registry<T> {
  private index = new Map<string, Map<string, T>>();

  constructor(
    nameOf: (entity: T) => Named,
    private readonly ownersOf: (entity: T) => readonly string[],
  ) {
    super(nameOf);
  }

  of(owner: string): T[] {
    return [...(this.index.get(owner)?.values() ?? [])];
  }

  countOf(owner: string): number {
    return this.index.get(owner)?.size ?? 0;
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

  override copyFrom(other: this): void {
    super.copyFrom(other);
    this.index = copyOfMaps(other.index);
  }

  private unlist(id: string, kept: readonly string[]): void {
    const before = this.get(id);
    for (const owner of before ? this.ownersOf(before) : []) {
      const listed = this.index.get(owner);
      if (!kept.includes(owner) && listed?.delete(id) && listed.size === 0) this.index.delete(owner);
    }
  }
}
