// No decider of instances has to think of volumes. What its facts mean for them is worked out here, for every command.
import { idOf, kindOf } from '../../basics/entity';
import { Cluster, type ClusterFact, type Context } from '../../cluster';
import { appliedSpecOf } from '../../entities/instance/applied';
import { type InstanceDraft, type InstanceFact, UNPLACED } from '../../entities/instance/events';
import type { Instance } from '../../entities/instance/instance';
import { movedTo, type VolumeDraft } from '../../entities/volume/volume';
import { ROOT_DISK } from '../../values/instance-spec';
import { discardedInto, isWorthKeeping, trashAdded } from '../volumes/discard';
import { OPENED, openedOn, type WantedDisk, wantedDisksOf } from '../volumes/disks';
import { VolumeEdits } from '../volumes/edits';
import { leastMiBOf, newDisk } from '../volumes/new-volume';

const isOfInstance = (fact: ClusterFact): fact is InstanceFact => kindOf(fact.stream) === 'instance';

/** These name a `home` for another cause than that the guest has executed there. */
const NOT_BOOTS: readonly InstanceFact['type'][] = [
  ...(['instance.created', 'instance.rehomed', 'instance.disks-changed'] as const),
  ...(['instance.snapshotted', 'instance.cloned', 'instance.migrated', 'instance.imported'] as const),
];

/** An agent of 0.1.0 would leave the state behind. A migration fetches the files beside a disk that is layered. */
const WITH_TPM_STATE: Partial<VolumeDraft> = { hasTpmState: true, layered: true };

type Subject = InstanceDraft & Pick<Instance, 'secrets'>;

/** The end of a run takes with it what that had applied. */
function ranWithTpm(before: Subject | undefined, after: Subject): boolean {
  const instance = after.run ? after : before;
  return !!instance?.run && appliedSpecOf(instance).tpm;
}

class Follower {
  private readonly volumes = new VolumeEdits(this.cluster, this.given);
  private readonly trashed: ClusterFact[] = [];
  private readonly latest = new Map<string, Subject>();
  /** The id of each successor, by that of its predecessor. */
  private readonly successors = new Map<string, string>();

  constructor(
    private readonly cluster: Cluster,
    private readonly given: readonly ClusterFact[],
    private readonly newId: Context['newId'],
    private readonly isCorrection: boolean,
  ) {
    for (const { type, stream, data } of given)
      if (type === 'instance.created' && data.predecessor) this.successors.set(data.predecessor, idOf(stream));
    for (const fact of given) if (isOfInstance(fact)) this.follow(fact);
  }

  get facts(): ClusterFact[] {
    return [...this.trashed, ...this.volumes.facts];
  }

  private follow(fact: InstanceFact): void {
    const id = idOf(fact.stream);
    const { spec, status } = fact.data;
    if (!spec && !this.volumes.hasAnyOf(id)) return;
    const before = this.latest.get(id) ?? this.cluster.instances.get(id);
    const after: Subject | undefined =
      fact.type === 'instance.created'
        ? { id, ...fact.data, ...UNPLACED, ...status, secrets: {} }
        : before && { ...before, ...status, spec: { ...before.spec, ...spec } };
    if (!after) return;
    this.latest.set(id, after);
    if (spec) this.matchRequest(before, after);
    if (fact.type === 'instance.destroyed') return this.letGo(after);
    for (const volume of this.volumes.of(id)) this.volumes.change(volume, this.changesOf(volume, fact, before, after));
  }

  private changesOf(
    volume: VolumeDraft,
    { type, data }: InstanceFact,
    before: Subject | undefined,
    after: Subject,
  ): Partial<VolumeDraft> {
    const { run, job } = after;
    const { cluster } = this;
    const { home } = data.status;
    if (type === 'instance.migrated' && run)
      return volume.movingTo ? movedTo(volume, volume.movingTo, run.host) : openedOn(cluster, volume, run.host);
    if (type === 'instance.migration-aborted') return { movingTo: null };
    if (type === 'instance.restored') return { behind: null };
    if (typeof home === 'string' && !NOT_BOOTS.includes(type)) {
      const hasTpm = volume.shortName === ROOT_DISK && ranWithTpm(before, after);
      return { ...openedOn(cluster, volume, home), ...OPENED, ...(hasTpm && WITH_TPM_STATE) };
    }
    if (run && run.id !== before?.run?.id) return openedOn(cluster, volume, run.host);
    // Its next run may be anywhere, and needs the room there.
    const isUnused = !volume.made && !run && !job && !!(before?.run ?? before?.job);
    return isUnused && !(volume.keep && volume.host === null) ? { reserved: false, host: null } : {};
  }

  /** Makes, changes and lets go of volumes until they are the disks that the instance asks for. */
  private matchRequest(before: Subject | undefined, instance: Subject): void {
    const { cluster, volumes } = this;
    const { project, spec } = instance;
    const own = volumes.of(instance.id);
    const wanted = wantedDisksOf(spec);
    for (const volume of own) if (!wanted.some(({ name }) => name === volume.shortName)) this.drop(volume, instance);
    const asked = before ? wantedDisksOf(before.spec) : [];
    for (const disk of wanted) {
      const volume = own.find(({ shortName }) => shortName === disk.name);
      if (volume) volumes.change(volume, this.requestOf(volume, disk, before, instance));
      else if (!asked.some(({ name }) => name === disk.name))
        volumes.add(newDisk(cluster, instance, disk, this.newId(), volumes.nameFor(project, spec.name, disk.name)));
    }
  }

  private requestOf(
    volume: VolumeDraft,
    disk: WantedDisk,
    before: Subject | undefined,
    { project, spec }: Subject,
  ): Partial<VolumeDraft> {
    const { sizeMiB, image, digest } = disk;
    const was = before?.spec ?? spec;
    const isRenamed = was.name !== spec.name && volume.name.startsWith(`${was.name}.${disk.name}`);
    const isUnmade = volume.visited.length === 0 && !volume.keep;
    return {
      sizeMiB,
      ...(isRenamed && { name: this.volumes.nameFor(project, spec.name, disk.name, volume.id) }),
      ...(isUnmade && digest !== volume.digest && { image, digest, leastMiB: leastMiBOf(this.cluster, disk) }),
      ...(isUnmade && volume.pool === was.storage && { pool: spec.storage }),
    };
  }

  /** A disk that its instance no longer asks for. */
  private drop(volume: VolumeDraft, { spec }: Subject): void {
    if (volume.keep || this.isCorrection) return this.volumes.change(volume, { instance: null, keep: true });
    const id = spec.driver !== 'sim' && isWorthKeeping(this.cluster, [volume]) ? this.newId() : null;
    if (id)
      this.trashed.push(trashAdded(this.cluster, { id, kind: 'volume', name: volume.name, project: volume.project }));
    this.volumes.change(volume, discardedInto(id));
  }

  private letGo(instance: Subject): void {
    const { cluster, volumes } = this;
    const { id, project, spec, skipsTrash } = instance;
    const successor = this.successors.get(id);
    const own = volumes.of(id);
    const passesOn = ({ shortName }: VolumeDraft): boolean => successor !== undefined && shortName !== ROOT_DISK;
    // A protected volume is not deleted with its instance. One that is behind can be filled only under that instance.
    const staying = own.filter((volume) => passesOn(volume) || ((volume.keep || volume.protected) && !volume.behind));
    const going = own.filter((volume) => !staying.includes(volume));
    for (const volume of staying)
      volumes.change(volume, passesOn(volume) ? { instance: successor } : { instance: null, keep: true });
    const hasRoot = going.some(({ shortName }) => shortName === ROOT_DISK);
    const keeps = !skipsTrash && !this.isCorrection && spec.driver !== 'sim' && isWorthKeeping(cluster, going);
    const disks = spec.disks.filter(({ name }) => going.some(({ shortName }) => shortName === name));
    if (keeps && hasRoot)
      this.trashed.push(
        trashAdded(
          cluster,
          { id, kind: 'instance', name: spec.name, project },
          { ...instance, spec: { ...spec, disks } },
        ),
      );
    for (const volume of going) {
      if (keeps && !hasRoot) this.drop(volume, instance);
      else volumes.change(volume, discardedInto(keeps ? id : null));
    }
  }
}

/** Most commands are about instances that have no disks, or leave them as they are. */
function mayConcernVolumes({ volumes }: Cluster, fact: ClusterFact): boolean {
  if (!isOfInstance(fact)) return false;
  const { spec } = fact.data;
  if (fact.type === 'instance.created') return wantedDisksOf(fact.data.spec).length > 0;
  return spec !== undefined || volumes.hasAnyOf(idOf(fact.stream));
}

const isOfStorage = ({ stream }: ClusterFact): boolean => kindOf(stream) === 'volume' || kindOf(stream) === 'trash';

/**
 * Adds what the facts mean for volumes. That goes ahead of them, since the past is read as of whole commands, and the
 * position of an instance's event is to show what that event says. With `isCorrection`, the facts put the log right about
 * what has already happened, and nothing goes to the trash.
 */
export function withVolumes(
  cluster: Cluster,
  facts: readonly ClusterFact[],
  { newId }: Context,
  isCorrection: boolean,
): readonly ClusterFact[] {
  if (!facts.some((fact) => mayConcernVolumes(cluster, fact))) return facts;
  const following = new Follower(cluster, facts, newId, isCorrection).facts;
  return [...facts.filter(isOfStorage), ...following, ...facts.filter((fact) => !isOfStorage(fact))];
}
