// A cluster that gets its state as a real one does: commands are decided, and their facts recorded.
import assert from 'node:assert';
import {
  type Change,
  Cluster,
  type ClusterEvent,
  type Command,
  type Context,
  decide,
  type HostProfile,
  idOf,
  type Instance,
  type InstanceRequest,
  isEventOf,
  record,
  type Refusal,
  type RunReport,
  runsIn,
} from '.';
import { disksOf } from './features/volumes/disks';

export const PROFILE: HostProfile = {
  protocol: 1,
  version: '0.3.0',
  cores: 4,
  memoryMiB: 4096,
  coreRatio: 1,
  arch: 'amd64',
  drivers: ['sim'],
  features: [],
  fencingFault: null,
  bridges: [],
  accelerator: null,
  diskFreeMiB: null,
  sharedFreeMiB: null,
};

export const overTheWire = <T>(value: T): T => JSON.parse(JSON.stringify(value));

type Verb =
  'Start' | 'Stop' | 'Restart' | 'Destroy' | 'Change' | 'Pause' | 'Unpause' | 'Suspend' | 'Resume' | 'Migrate';

export const ENDPOINT = { address: '127.0.0.1', port: 4000, diskPort: null };

/** A world whose hosts can do all that drover's own agent can. */
export function ableWorld(...hosts: string[]) {
  const world = new World();
  for (const host of hosts) world.addHost(host, { features: ['shared-storage', 'fencing', 'migration', 'jobs'] });
  return world;
}

export class World {
  readonly cluster = new Cluster();
  readonly log: ClusterEvent[] = [];
  readonly pastRuns = new Map<string, Set<string>>();
  now = 1_000_000;
  private ids = 0;

  constructor(...hosts: string[]) {
    this.must({ type: 'OpenLog', release: PROFILE.version });
    for (const host of hosts) this.addHost(host);
  }

  get context(): Context {
    const newId = () => String((this.ids += 1)).padStart(20, '0');
    return { now: this.now, actor: 'admin', newId, pastRuns: this.pastRuns };
  }

  /** The types of the events that the command appended, or its refusal. Those of volumes and jobs are only in `log`. */
  send(command: Command): string[] | Refusal {
    const decision = decide(this.cluster, command, this.context);
    if (!decision.ok) return decision.refusal;
    const events = record(this.cluster, decision.facts, { command: command.type, actor: 'admin', now: this.now });
    this.append(events);
    return events.map(({ type }) => type).filter((type) => !/^(volume|job)\./.test(type));
  }

  must(command: Command): string[] {
    const outcome = this.send(command);
    assert(Array.isArray(outcome), `${command.type} was refused: ${JSON.stringify(outcome)}`);
    return outcome;
  }

  /** For events that the cluster has already folded. */
  append(events: readonly ClusterEvent[]) {
    for (const event of events) {
      this.log.push(event);
      if (!isEventOf('instance', event)) continue;
      this.pastRuns.set(
        idOf(event.stream),
        new Set([...(this.pastRuns.get(idOf(event.stream)) ?? []), ...runsIn(event)]),
      );
    }
  }

  host(name: string) {
    return this.cluster.hosts.named(name)[0]!;
  }

  /** Undefined once it is destroyed. */
  instance(name: string): Instance {
    return this.cluster.instances.named(name, 'default')[0]!;
  }

  /** The volumes of an instance, by its name. */
  disks(name: string) {
    return disksOf(this.cluster, this.instance(name));
  }

  /** The latest. */
  get job() {
    return [...this.cluster.jobs.values()].at(-1)!;
  }

  addHost(name: string, profile: Partial<HostProfile> = {}) {
    this.must({ type: 'RegisterHost', name, joinHash: `join-secret-${name}` });
    this.must({ type: 'ReportHost', host: name, profile: { ...PROFILE, ...profile }, runs: [], purged: [] });
  }

  beat(host: string, runs: RunReport[] = [], purged: readonly string[] = []) {
    return this.must({ type: 'ReportHost', host, profile: this.host(host).profile ?? PROFILE, runs, purged });
  }

  silence(host: string) {
    return this.must({ type: 'MarkHostDown', host, epoch: this.host(host).epoch });
  }

  create(name: string, request: Partial<InstanceRequest> = {}, project = 'default') {
    return this.send({ type: 'CreateInstances', project, request: { name, driver: 'sim', ...request } });
  }

  act(verb: Verb, instance: string, body: object = {}) {
    return this.send({ type: `${verb}Instance`, project: 'default', instance, ...body } as Command);
  }

  place(name: string, host = 'h1') {
    return this.send({ type: 'PlaceInstance', instance: this.instance(name).id, host });
  }

  /** Its host reports its current run. */
  report(name: string, state: RunReport['state'], more: Partial<RunReport> = {}) {
    const { id, host } = this.instance(name).run!;
    return this.beat(host, [{ run: id, state, ...more }]);
  }

  /** The target of its migration reports. */
  reportTarget(name: string, state: RunReport['state'], more: Partial<RunReport> = {}) {
    const { id, host } = this.instance(name).migration!.target;
    return this.beat(host, [{ run: id, state, ...more }]);
  }

  /** The source of its migration reports. */
  reportTransfer(name: string, state: 'sent' | 'failed', reason?: string) {
    return this.report(name, 'running', {
      transfer: { attempt: this.instance(name).migration!.target.id, state, reason },
    });
  }

  /** Every run that a migration left over ends. */
  releaseRemnants(name: string) {
    return this.instance(name).remnants.flatMap(({ id, host }) => this.beat(host, [{ run: id, state: 'exited' }]));
  }

  /** Takes a migration that has begun to its end. */
  finishMigration(name: string) {
    this.reportTarget(name, 'starting', { listening: ENDPOINT, received: true });
    this.reportTransfer(name, 'sent');
    this.report(name, 'running');
    this.releaseRemnants(name);
  }

  endJob(name: string, error: string | null = null) {
    const { id: job, host } = this.instance(name).job!;
    const jobs = [{ job, error, digests: [] }];
    return this.must({ type: 'ReportHost', host, profile: this.host(host).profile!, runs: [], jobs, purged: [] });
  }

  expire(name: string) {
    const { id, deadline } = this.instance(name);
    return this.must({ type: 'ExpireDeadline', instance: id, setAfter: deadline!.setAfter });
  }

  /** Creates an instance and brings it to `running`. */
  launch(name: string, request: Partial<InstanceRequest> = {}, host = 'h1') {
    this.create(name, request);
    this.place(name, host);
    this.report(name, 'running');
    return this.instance(name);
  }
}

/** A follower's state, which lags until it is told to catch up. */
export class Replica {
  readonly cluster = new Cluster();

  constructor(private readonly world: World) {
    this.catchUp();
  }

  catchUp(): Change[] {
    return this.world.log.slice(this.cluster.position).flatMap((event) => this.cluster.apply(overTheWire(event)) ?? []);
  }
}
