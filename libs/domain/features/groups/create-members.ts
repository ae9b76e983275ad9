// Makes members: new ones, and the successor of one with a logical id.
import { idOf } from '../../basics/entity';
import { isRefused, refuse, type Refused } from '../../basics/refusal';
import type { Cluster, ClusterFact, Context } from '../../cluster';
import { currentOf, type GroupState } from '../../entities/group/group';
import type { Revision } from '../../entities/group/revision';
import { created, type InstanceFact, UNPLACED } from '../../entities/instance/events';
import type { Instance, InstanceStatus, Membership } from '../../entities/instance/instance';
import { isAddress, isUsable, rangeOf } from '../../entities/network/ipv4';
import { amountsOf, growthFrom } from '../../values/amounts';
import { type ExtraDisk, type InstanceSpec, type Nic, ROOT_DISK } from '../../values/instance-spec';
import { checkForwards, checkSpec, ofTemplate } from '../instances/create';
import { NicAllocator } from '../networks/allocate';
import { findNetwork } from '../networks/manage';
import { QuotaBudget } from '../tenancy/quota';
import { disksOf, isAllShared } from '../volumes/disks';
import { groupOf } from './find';
import { networksOf, removedPinOf, withMemberVariables } from './resolve-revision';

type Inheritance = Partial<Pick<InstanceStatus, 'home'> & Readonly<{ predecessor: string }>>;

type Identity = Pick<Membership, 'logicalId' | 'sequence'>;

/**
 * A disk that was never made asks for no room of its own, or one that fits nowhere would hold up the rollback too.
 * It is not dropped, as its id would be purged, and a later template could bring that id back.
 */
export function disksLeftBy(cluster: Cluster, predecessor: Instance): ExtraDisk[] {
  const volumes = disksOf(cluster, predecessor);
  return predecessor.spec.disks.map((disk) => {
    const volume = volumes.find(({ shortName }) => shortName === disk.name);
    return volume?.keep || volume?.visited.length ? disk : { ...disk, sizeMiB: volume?.leastMiB || 1 };
  });
}

/** A disk that the template no longer names stays, and none shrinks. */
export function extraDisksAfter({ disks }: Pick<InstanceSpec, 'disks'>, base: InstanceSpec): ExtraDisk[] {
  const all = new Map(disks.map((disk) => [disk.name.toLowerCase(), disk]));
  for (const disk of base.disks) {
    const kept = all.get(disk.name.toLowerCase()) ?? disk;
    all.set(disk.name.toLowerCase(), { ...kept, sizeMiB: Math.max(kept.sizeMiB, disk.sizeMiB) });
  }
  return [...all.values()];
}

/** Serves one command. */
export class MemberFactory {
  /** The highest number that it has given or passed over. */
  sequence: number;
  private readonly revision: Revision;
  private readonly removedPin: string | null;
  private readonly nics: readonly Readonly<{ network: string }>[];

  constructor(
    private readonly cluster: Cluster,
    private readonly group: GroupState,
    private readonly newId: Context['newId'],
    private readonly allocator = new NicAllocator(cluster, group.project, newId),
    private readonly budget = new QuotaBudget(cluster, group.project),
  ) {
    this.sequence = group.sequence;
    this.revision = currentOf(group);
    this.removedPin = removedPinOf(cluster, group.id, this.revision);
    this.nics = networksOf(this.revision.blueprint).map((network) => ({ network }));
  }

  checkNetworks(): Refused | null {
    const nics: Nic[] = [];
    for (const [index, { network: ref }] of this.nics.entries()) {
      const network = findNetwork(this.cluster, ref, `template.nics[${index}].network`);
      if (isRefused(network)) return network;
      nics.push({ network: network.name, mac: '', address: null });
    }
    const refusal = checkForwards(this.cluster, { forwards: this.revision.base.forwards, nics });
    return refusal && ofTemplate(refusal);
  }

  next(): InstanceFact | Refused {
    let sequence = this.sequence + 1;
    while (this.isTaken(`${this.group.name}-${sequence}`)) sequence += 1;
    const fact = this.newMember(`${this.group.name}-${sequence}`, { logicalId: null, sequence }, this.nics);
    if (!isRefused(fact)) this.sequence = sequence;
    return fact;
  }

  /** A logical id that is an address on its network is the member's address too. */
  forLogicalId(logicalId: string): InstanceFact | Refused {
    const name = `${this.group.name}-${logicalId}`;
    if (this.isTaken(name)) return refuse('name-taken', `there is already an instance named "${name}"`, 'logicalIds');
    const nics = this.nics.map(({ network }) => {
      const cidr = this.cluster.networks.matching(network)[0]?.cidr;
      const isOnNetwork = !!cidr && isAddress(logicalId) && isUsable(rangeOf(cidr), logicalId);
      return isOnNetwork ? { network, address: logicalId } : { network };
    });
    return this.newMember(name, this.identityOf(logicalId), nics);
  }

  /** It cannot fail, since in this moment nothing else holds the predecessor's name, addresses and disks. */
  succeed(predecessor: Instance, logicalId: string): InstanceFact {
    const { base } = this.revision;
    const old = predecessor.spec;
    const renewed = this.nics.map(({ network }, index): readonly Nic[] | Refused => {
      const kept = old.nics[index];
      return kept && kept.network === this.cluster.networks.matching(network)[0]?.name
        ? [kept]
        : this.allocator.allocate([{ network }]);
    });
    const nics = renewed.some(isRefused) ? old.nics : renewed.flatMap((each) => (isRefused(each) ? [] : each));
    const inheritance = this.inheritanceOf(predecessor);
    const storage = inheritance.predecessor ? old.storage : base.storage;
    const disks = inheritance.predecessor
      ? extraDisksAfter({ disks: disksLeftBy(this.cluster, predecessor) }, base)
      : base.disks;
    const host = this.removedPin ?? base.host;
    const spec = {
      ...base,
      name: old.name,
      host,
      nics,
      disks,
      storage,
      ha: base.ha && (!inheritance.predecessor || isAllShared(this.cluster, predecessor)),
    };
    if (!this.budget.take(growthFrom(old, spec))) return this.create(spec, this.identityOf(logicalId), inheritance);
    // The quota has no room for the new template, so it comes back as it was, and outdated.
    const { project, user, member, secrets } = predecessor;
    const identity = member && { group: member.group, hash: member.hash, ...this.identityOf(logicalId) };
    const asItWas = { id: this.newId(), project, user, spec: old, ...UNPLACED, ...inheritance, member: identity };
    return created(asItWas, { userData: secrets.userData });
  }

  private inheritanceOf(predecessor: Instance): Inheritance {
    const made = disksOf(this.cluster, predecessor).filter(
      (volume) => volume.shortName !== ROOT_DISK && (volume.made || volume.keep),
    );
    // Local disks went with a host that has been removed.
    const isGone = made.some(({ host }) => host !== null && this.cluster.hosts.named(host).length === 0);
    return made.length === 0 || isGone ? {} : { predecessor: predecessor.id, home: predecessor.home };
  }

  private newMember(name: string, identity: Identity, requests: readonly Partial<Nic>[]): InstanceFact | Refused {
    const { base } = this.revision;
    if (this.removedPin) {
      const detail = `${base.host ?? ''} was removed. Commit the spec again, with a host that there is now`;
      return refuse('not-found', detail, 'template.host');
    }
    const nics =
      checkSpec(this.cluster, base) ?? this.budget.take(amountsOf(base)) ?? this.allocator.allocate(requests);
    return isRefused(nics) ? ofTemplate(nics) : this.create({ ...base, name, nics }, identity);
  }

  private create(spec: InstanceSpec, identity: Identity, inheritance: Inheritance = {}): InstanceFact {
    const { project, user, name } = this.group;
    const member = { group: name, hash: this.revision.hash, ...identity };
    const instance = { id: this.newId(), project, user, spec, ...UNPLACED, ...inheritance, member };
    return created(instance, { userData: withMemberVariables(this.revision.userData, member) });
  }

  private identityOf(logicalId: string): Identity {
    return { logicalId, sequence: (this.group.logicalIds?.indexOf(logicalId) ?? 0) + 1 };
  }

  private isTaken(name: string): boolean {
    return this.cluster.instances.named(name, this.group.project).length > 0;
  }
}

/**
 * A member with a logical id is succeeded in the very command that destroys it, whoever asked for that. So there is no
 * moment with two of them, and none in which its name, addresses or disks have no owner.
 */
export function successorsFor(cluster: Cluster, facts: readonly ClusterFact[], { newId }: Context): InstanceFact[] {
  const byProject = new Map<string, readonly [NicAllocator, QuotaBudget]>();
  const destructions = facts.filter(({ type }) => type === 'instance.destroyed');
  return destructions.flatMap(({ stream }) => {
    const predecessor = cluster.instances.get(idOf(stream));
    const logicalId = predecessor?.member?.logicalId;
    const group = predecessor && logicalId ? groupOf(cluster, predecessor) : undefined;
    if (!predecessor || !logicalId || group?.goal !== 'kept' || !group.logicalIds?.includes(logicalId)) return [];
    const members = [...cluster.instances.membersOf(group)];
    if (members.some((other) => other !== predecessor && other.member?.logicalId === logicalId)) return [];
    const { project } = group;
    const shared = byProject.get(project) ?? [
      new NicAllocator(cluster, project, newId),
      new QuotaBudget(cluster, project),
    ];
    byProject.set(project, shared);
    return new MemberFactory(cluster, group, newId, ...shared).succeed(predecessor, logicalId);
  });
}
