import { differences } from '../../basics/differences';
import { idOf, kindOf } from '../../basics/entity';
import { Cluster, type ClusterFact } from '../../cluster';
import {
  volumeChanged,
  volumeCreated,
  type VolumeDraft,
  type VolumeFact,
  volumeIn,
} from '../../entities/volume/volume';

const isVolumeFact = (fact: ClusterFact): fact is VolumeFact => kindOf(fact.stream) === 'volume';

/** The volumes as the facts of one command leave them. Further changes to each are gathered into one more fact. */
export class VolumeEdits {
  /** As of the given facts. */
  private readonly decided = new Map<string, VolumeDraft>();
  private readonly edited = new Map<string, VolumeDraft>();
  /** The ids of those that an instance has gained. */
  private readonly gained = new Map<string, Set<string>>();
  private readonly names = new Set<string>();

  constructor(
    private readonly cluster: Cluster,
    facts: readonly ClusterFact[],
  ) {
    for (const fact of facts) if (isVolumeFact(fact)) this.note(this.decided, volumeIn(fact, idOf(fact.stream)));
  }

  get facts(): VolumeFact[] {
    return [...this.edited.values()].flatMap((after) => {
      const before = this.decided.get(after.id) ?? this.cluster.volumes.get(after.id);
      if (!before) return after.removed ? [] : [volumeCreated(after)];
      const changes = differences(before, after);
      return changes ? [volumeChanged(before, changes)] : [];
    });
  }

  hasAnyOf(instance: string): boolean {
    return this.gained.has(instance) || this.cluster.volumes.hasAnyOf(instance);
  }

  of(instance: string): VolumeDraft[] {
    const ids = new Set([
      ...this.cluster.volumes.of(instance).map(({ id }) => id),
      ...(this.gained.get(instance) ?? []),
    ]);
    return [...ids].flatMap((id) => this.get(id) ?? []).filter((each) => each.instance === instance && !each.removed);
  }

  add(volume: VolumeDraft): void {
    this.note(this.edited, volume);
  }

  change(volume: VolumeDraft, changes: Partial<VolumeDraft>): void {
    this.add({ ...(this.get(volume.id) ?? volume), ...changes });
  }

  /** `INSTANCE.DISK`, with a number after it if another volume has that name, as one that was detached may. */
  nameFor(project: string, instance: string, disk: string, own?: string): string {
    const isFree = (name: string): boolean => {
      const holders = this.cluster.volumes.named(name, project).flatMap(({ id }) => this.get(id) ?? []);
      const isHeld = holders.some(
        (each) =>
          each.id !== own && each.trash === null && !each.removed && each.name.toLowerCase() === name.toLowerCase(),
      );
      return !isHeld && !this.names.has(`${project}/${name}`);
    };
    let name = `${instance}.${disk}`;
    for (let number = 2; !isFree(name); number += 1) name = `${instance}.${disk}.${number}`;
    this.names.add(`${project}/${name}`);
    return name;
  }

  get(id: string): VolumeDraft | undefined {
    return this.edited.get(id) ?? this.decided.get(id) ?? this.cluster.volumes.get(id);
  }

  private note(volumes: Map<string, VolumeDraft>, volume: VolumeDraft): void {
    const { id, instance } = volume;
    volumes.set(id, volume);
    if (instance !== null) this.gained.set(instance, (this.gained.get(instance) ?? new Set<string>()).add(id));
  }
}
