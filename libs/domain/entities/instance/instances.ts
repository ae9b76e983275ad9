import { typeOfRole } from '#libs/placement';
import type { EntityKind } from '../../basics/kind';
import { copyOfMaps, Registry } from '../../basics/registry';
import { count } from '../../basics/tally';
import { type Amounts, amountsOf, NOTHING, plus } from '../../values/amounts';
import { SERVICE_LABEL } from '../../values/instance-spec';
import { sizeOfSnapshot } from '../../values/snapshot';
import { SHARED_POOL } from '../../values/stored-file';
import { appliedSpecOf, heldSpecOf } from './applied';
import { digestsHeldBy } from './blobs';
import { evolveInstance, INSTANCE_STEPS, type InstanceFact } from './events';
import type { Instance, InstanceState } from './instance';
import { hostPortsOf } from './ports';

class MutableOccupancy {
  cores = 0;
  memoryMiB = 0;
  /** By the id of the run. */
  readonly instances = new Map<string, Instance>();
  /** The same for migrations' targets and leftover runs. */
  readonly visitors = new Map<string, Instance>();
  /** The same for runs that have migrated from here, until their new host has taken over. */
  readonly departures = new Map<string, Instance>();
  /** By id, those with no run that last ran here, or whose local disks have been moved here. */
  readonly parked = new Map<string, Instance>();
  /** By id, those that wait for a job here. */
  readonly jobs = new Map<string, Instance>();
  /** How many instances of each type of role are here, or on their way here. */
  readonly types = new Map<string, number>();
  /** The same for each set of siblings. */
  readonly siblings = new Map<string, number>();
  apartKeys: readonly string[] = [];
  /** The host ports that forwards have, or will have. */
  readonly ports = new Map<string, number>();
  /** Those from or to this host that are past the queue. */
  migrations = 0;
}

/** What is on one host. */
export type Occupancy = {
  readonly [Key in keyof MutableOccupancy]: MutableOccupancy[Key] extends Map<infer K, infer V>
    ? ReadonlyMap<K, V>
    : MutableOccupancy[Key];
};

function copyOf(occupancy: MutableOccupancy): MutableOccupancy {
  const parts = Object.entries(occupancy).map(
    ([key, part]: [string, unknown]) => [key, part instanceof Map ? new Map(part) : part] as const,
  );
  return Object.assign(new MutableOccupancy(), Object.fromEntries(parts));
}

const EMPTY_HOST: Occupancy = new MutableOccupancy();

/** One project's keys mean nothing to another. */
export const apartKeyOf = ({ project, spec }: Instance): string | null =>
  spec.apart === null ? null : `${project}/${spec.apart}`;

const groupKey = (project: string, group: string): string => `${project}/${group.toLowerCase()}`;

const memberKeyOf = ({ project, member }: Instance): string | null => member && groupKey(project, member.group);

/** The label by which an instance asks to join a group. */
function labelKeyOf({ project, spec }: Instance): string | null {
  const group = spec.labels['drover.group'];
  return group === undefined ? null : groupKey(project, group);
}

/** An instance keeps its place in a list for as long as it has that key. */
function relist(
  lists: Map<string, Map<string, Instance>>,
  keyOf: (instance: Instance) => string | null,
  before: Instance | undefined,
  instance: Instance | undefined,
): void {
  const [oldKey, key] = [before && keyOf(before), instance && keyOf(instance)];
  if (before && oldKey && oldKey !== key) {
    const listed = lists.get(oldKey);
    if (listed?.delete(before.id) && listed.size === 0) lists.delete(oldKey);
  }
  if (instance && key) lists.set(key, (lists.get(key) ?? new Map<string, Instance>()).set(instance.id, instance));
}

/** Instances with the same key prefer different hosts: those of one group, or made for one service. */
export function siblingKeyOf(instance: Instance): string | null {
  const service = instance.spec.labels[SERVICE_LABEL];
  return memberKeyOf(instance) ?? (service === undefined ? null : `${instance.project}:${service}`);
}

/** What it was asked for or still has, with its snapshots and its saved memory. */
function chargeOf(instance: Instance): Amounts {
  const { snapshots, memory } = instance;
  const asked = amountsOf(heldSpecOf(instance));
  const savedMiB = memory ? appliedSpecOf(instance).memoryMiB : 0;
  const keptMiB = snapshots.reduce((sum, each) => sum + sizeOfSnapshot(each), savedMiB);
  return keptMiB === 0 ? asked : { ...asked, diskMiB: asked.diskMiB + keptMiB };
}

type Sign = 1 | -1;

function list(map: Map<string, Instance>, id: string, instance: Instance, sign: Sign): void {
  if (sign > 0) map.set(id, instance);
  else map.delete(id);
}

/** The live instances, with the indexes by host, by state, by project, by group, by blob and by what their NICs have taken. */
export class Instances extends Registry<Instance> {
  private occupancies = new Map<string, MutableOccupancy>();
  private states = new Map<InstanceState, number>();
  private members = new Map<string, Map<string, Instance>>();
  private labelled = new Map<string, Map<string, Instance>>();
  private used = new Map<string, Amounts>();
  /** By network, and then by project. */
  private nics = new Map<string, Map<string, number>>();
  private digests = new Map<string, number>();
  private taken = new Map<string, number>();
  readonly #touchedHosts = new Set<string>();

  constructor() {
    super(({ spec, project }) => ({ name: spec.name, project }));
  }

  on(host: string): Occupancy {
    return this.occupancies.get(host) ?? EMPTY_HOST;
  }

  /** Those whose own run is on the host. */
  guestsOn(host: string): Instance[] {
    return [...this.on(host).instances.values()];
  }

  /** The hosts whose occupancy may have changed since the last call. It serves `roomIndexOf` alone. */
  takeTouchedHosts(): string[] {
    const hosts = [...this.#touchedHosts];
    this.#touchedHosts.clear();
    return hosts;
  }

  count(state: InstanceState): number {
    return this.states.get(state) ?? 0;
  }

  membersOf({ project, name }: Readonly<{ project: string; name: string }>): Iterable<Instance> {
    return this.members.get(groupKey(project, name))?.values() ?? [];
  }

  /** Those whose label `drover.group` names it, whether or not they have joined. */
  labelledFor({ project, name }: Readonly<{ project: string; name: string }>): Iterable<Instance> {
    return this.labelled.get(groupKey(project, name))?.values() ?? [];
  }

  usedBy(project: string): Amounts {
    return this.used.get(project) ?? NOTHING;
  }

  /** Of the blobs that their disks are made from. */
  get digestsInUse(): Iterable<string> {
    return this.digests.keys();
  }

  nicsOn(network: string, project?: string): number {
    const counts = this.nics.get(network);
    if (project !== undefined) return counts?.get(project) ?? 0;
    return [...(counts?.values() ?? [])].reduce((sum, each) => sum + each, 0);
  }

  hasMac(mac: string): boolean {
    return this.taken.has(mac);
  }

  hasAddress(network: string, address: string): boolean {
    return this.taken.has(`${network}/${address}`);
  }

  override put(instance: Instance): void {
    const before = this.get(instance.id);
    if (before) this.tally(before, -1);
    const holdsOther = before?.applied !== instance.applied || before.run?.change !== instance.run?.change;
    if (holdsOther || before.spec.nics !== instance.spec.nics) {
      if (before) this.tallyNics(before, -1);
      this.tallyNics(instance, 1);
    }
    const { spec, snapshots, memory } = instance;
    if (holdsOther || before.spec !== spec || before.snapshots !== snapshots || before.memory !== memory)
      this.charge(before, instance);
    if (before && before.spec.name !== instance.spec.name) this.rename(before, instance);
    super.put(instance);
    this.relist(before, instance);
    this.tally(instance, 1);
  }

  override delete(id: string): void {
    const before = this.get(id);
    if (!before) return;
    this.tally(before, -1);
    this.tallyNics(before, -1);
    this.charge(before, undefined);
    this.relist(before, undefined);
    super.delete(id);
  }

  override copyFrom(other: this): void {
    super.copyFrom(other);
    this.occupancies = new Map(Array.from(other.occupancies, ([host, occupancy]) => [host, copyOf(occupancy)]));
    this.states = new Map(other.states);
    this.members = copyOfMaps(other.members);
    this.labelled = copyOfMaps(other.labelled);
    this.used = new Map(other.used);
    this.nics = copyOfMaps(other.nics);
    this.digests = new Map(other.digests);
    this.taken = new Map(other.taken);
  }

  private charge(before: Instance | undefined, instance: Instance | undefined): void {
    const { project = '' } = instance ?? before ?? {};
    const rest = before ? plus(this.usedBy(project), chargeOf(before), -1) : this.usedBy(project);
    const used = instance ? plus(rest, chargeOf(instance)) : rest;
    for (const digest of before ? digestsHeldBy(before) : []) count(this.digests, digest, -1);
    for (const digest of instance ? digestsHeldBy(instance) : []) count(this.digests, digest, 1);
    if (used.instances > 0) this.used.set(project, used);
    else this.used.delete(project);
  }

  private relist(before: Instance | undefined, instance: Instance | undefined): void {
    relist(this.members, memberKeyOf, before, instance);
    relist(this.labelled, labelKeyOf, before, instance);
  }

  private tally(instance: Instance, sign: Sign): void {
    const { state, run, migration, remnants, job } = instance;
    count(this.states, state, sign);
    if (run) list(this.occupy(run.host, instance, sign).instances, run.id, instance, sign);
    if (run?.arriving && run.cameFrom) list(this.occupancy(run.cameFrom).departures, run.id, instance, sign);
    if (!run && instance.home !== null && instance.spec.storage !== SHARED_POOL)
      list(this.occupancy(instance.home).parked, instance.id, instance, sign);
    if (job) list(this.occupancy(job.host).jobs, instance.id, instance, sign);
    for (const leftover of remnants)
      list(this.hold(leftover.host, leftover, sign).visitors, leftover.id, instance, sign);
    this.tallyPorts(instance, sign);
    if (!run || !migration) return;
    const { target, phase } = migration;
    list(this.occupy(target.host, instance, sign).visitors, target.id, instance, sign);
    if (phase !== 'queued') for (const { host } of [run, target]) this.occupancy(host).migrations += sign;
  }

  /** A fixed port is taken wherever the instance holds room. One that the kernel picked is known once it is open. */
  private tallyPorts(instance: Instance, sign: Sign): void {
    const { run, migration, remnants } = instance;
    const spec = heldSpecOf(instance);
    if (spec.forwards.length === 0 && !run?.forwards.length) return;
    const take = (host: string, forwards: Instance['spec']['forwards']): void => {
      for (const port of hostPortsOf(forwards)) count(this.occupancy(host).ports, port, sign);
    };
    for (const each of [run, migration?.target, ...remnants]) if (each) take(each.host, spec.forwards);
    if (run) take(run.host, run.forwards);
  }

  private occupy(host: string, instance: Instance, sign: Sign): MutableOccupancy {
    const occupancy = this.hold(host, heldSpecOf(instance), sign);
    count(occupancy.types, typeOfRole(instance.spec.role), sign);
    const siblings = siblingKeyOf(instance);
    if (siblings !== null) count(occupancy.siblings, siblings, sign);
    const key = apartKeyOf(instance);
    const keys = occupancy.apartKeys;
    if (key !== null) occupancy.apartKeys = sign > 0 ? [...keys, key] : keys.toSpliced(keys.indexOf(key), 1);
    return occupancy;
  }

  private hold(host: string, size: Readonly<{ cores: number; memoryMiB: number }>, sign: Sign): MutableOccupancy {
    const occupancy = this.occupancy(host);
    this.#touchedHosts.add(host);
    occupancy.cores += sign * size.cores;
    occupancy.memoryMiB += sign * size.memoryMiB;
    return occupancy;
  }

  private occupancy(host: string): MutableOccupancy {
    const known = this.occupancies.get(host);
    if (known) return known;
    const occupancy = new MutableOccupancy();
    this.occupancies.set(host, occupancy);
    return occupancy;
  }

  private tallyNics(instance: Instance, sign: Sign): void {
    const { project } = instance;
    for (const { network, mac, address } of heldSpecOf(instance).nics) {
      const counts = this.nics.get(network) ?? new Map<string, number>();
      count(counts, project, sign);
      if (counts.size > 0) this.nics.set(network, counts);
      else this.nics.delete(network);
      count(this.taken, mac, sign);
      if (address !== null) count(this.taken, `${network}/${address}`, sign);
    }
  }
}

export const INSTANCE_KIND: EntityKind<Instance, InstanceFact, Instances> = {
  events: { 'instance.created': 'An instance was asked for', ...INSTANCE_STEPS },
  evolve: evolveInstance,
  newRegistry: () => new Instances(),
};
