// Holds the cluster to its promises, at every event in the log and every change on a machine, and again once it settles.
import assert from 'node:assert';
import { Cluster, type ClusterEvent, filesOf, idOf, type Instance, isEventOf, isSame, KINDS } from '#libs/domain';
import { HOST_SIZE } from './host/agent';
import type { Guest } from './host/guest';
import type { Machine, Witness } from './host/machine';
import type { World } from './world/world';

const AT_REST = ['pending', 'held', 'running', 'paused', 'suspended', 'stopped'];
const ENDS_GUESTS = ['StopInstance', 'RestartInstance', 'DestroyInstance', 'EvacuateInstance', 'FenceHost'];

export class Referee implements Witness {
  readonly machines: Machine[] = [];
  readonly sharedFiles = new Set<string>();
  mishaps = 0;
  /** The runs that a user has asked to end. */
  private readonly unwanted = new Set<string>();

  constructor(private readonly world: World) {
    world.log.onEvent = (event) => this.logged(event);
  }

  guestAt(host: string, run: string): Guest | undefined {
    return this.machines.find(({ name }) => name === host)?.guests.get(run);
  }

  executes({ run }: Guest): void {
    const hosts = this.guestsOf(run.instance).flatMap((guest) => (guest.executes ? guest.machine.name : []));
    assert(hosts.length === 1, `promise 2: ${run.spec.name} executes on ${hosts.join(' and ')}`);
  }

  stopped({ run }: Guest): void {
    assert(this.unwanted.has(run.run), `promise 3: ${run.spec.name} was stopped, and no user asked for that`);
  }

  purged(file: string): void {
    const owner = this.instances.find((instance) => filesOf(instance).some(({ id }) => id === file));
    assert(!owner, `promise 6: ${file} was deleted, though ${owner?.spec.name ?? ''} has it`);
  }

  /** What keeps the cluster from being at rest, and the machines from being as the log says. */
  get unrest(): string | undefined {
    const moving = this.instances.find(
      ({ state, deadline, job, remnants }) =>
        !AT_REST.includes(state) || deadline !== null || job !== null || remnants.length > 0,
    );
    if (moving) return `${moving.spec.name} is ${moving.state} (${moving.reason ?? 'no reason'})`;
    const owned = new Set(this.instances.flatMap((instance) => filesOf(instance).map(({ id }) => id)));
    const litter = [this.sharedFiles, ...this.machines.map(({ localFiles }) => localFiles)].flatMap((files) => [
      ...files,
    ]);
    const orphan = litter.find((file) => !owned.has(file));
    if (orphan !== undefined) return `the file ${orphan} belongs to nothing`;
    return this.machines.map((machine) => this.unrestOn(machine)).find((each) => each !== undefined);
  }

  /** Promises 1 and 5. */
  checkLog(acknowledged: readonly string[], replicas: readonly Cluster[]): void {
    const { log } = this.world;
    for (const key of acknowledged)
      assert(log.answers.has(key), `promise 1: the command ${key} was acknowledged, and lost`);
    const rebuilt = new Cluster();
    for (const event of log.events) rebuilt.apply(event);
    const contentsOf = (cluster: Cluster): unknown => KINDS.map((kind) => [...cluster.all(kind).values()]);
    for (const replica of replicas)
      assert(isSame(contentsOf(replica), contentsOf(rebuilt)), 'promise 5: a replica differs from the log');
  }

  private get instances(): Instance[] {
    return [...this.world.log.truth.instances.values()];
  }

  private guestsOf(instance: string): Guest[] {
    return this.machines.flatMap(({ guests }) => [...guests.values()].filter(({ run }) => run.instance === instance));
  }

  private unrestOn({ name, guests }: Machine): string | undefined {
    const { truth } = this.world.log;
    const [host] = truth.hosts.named(name);
    if (host?.liveness !== 'up' || host.purge.length > 0) return `${name} is not up, or has disks to purge`;
    const real = [...guests].map(([run, guest]) => `${run} ${guest.executes ? 'running' : guest.status.state}`);
    const logged = [...truth.instances.on(name).instances].map(([run, { state }]) => `${run} ${state}`);
    const idle = [...guests.values()].some((guest) => guest.status.state === 'running' && !guest.executes);
    return !idle && isSame(real.sort(), logged.sort())
      ? undefined
      : `${name} has [${real.join()}], and the log says [${logged.join()}]`;
  }

  private logged(event: ClusterEvent): void {
    if (!isEventOf('instance', event)) return;
    const { type, data, command } = event;
    const { name, run, reason, state } = data;
    const { truth } = this.world.log;
    const instance = truth.instances.get(idOf(event.stream));
    if (run !== null && instance?.run && ENDS_GUESTS.includes(command.type) && /shutdown|gone/.test(instance.run.want))
      this.unwanted.add(run);
    assert(
      AT_REST.includes(state) || state === 'destroyed' || reason !== null,
      `promise 4: ${name} is ${state}, and does not say why`,
    );
    assert(!reason?.includes('is missing'), `promise 6: ${name} has lost a file: ${reason ?? ''}`);
    if (type === 'instance.destroyed') {
      assert(
        !this.guestsOf(idOf(event.stream)).some(({ isLive }) => isLive),
        `promise 6: ${name} is forgotten while it has a guest`,
      );
    }
    // An adopted guest is there whether it fits or not, so it is what drover gives a host that must fit.
    const given =
      type === 'instance.placed'
        ? data.host
        : type === 'instance.migrating'
          ? instance?.migration?.target.host
          : undefined;
    if (!given) return;
    const { cores, memoryMiB } = truth.instances.on(given);
    assert(cores <= HOST_SIZE.cores && memoryMiB <= HOST_SIZE.memoryMiB, `promise 2: ${given} is overfull`);
  }
}
