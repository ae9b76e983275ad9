// A host written from the agent protocol's required part alone. It imports nothing of drover's, and answers no calls.
import { randomUUID } from 'node:crypto';
import type { NatsConnection } from 'nats';
import type { TestCluster } from './cluster';
import { eventually } from './eventually';
import { connectWith } from './nats';

type Run = { run: string; instance: string; state: string; reason?: string; health?: object };

export class SmallAgent {
  readonly runs = new Map<string, Run>();
  /** Every set of orders that it has received. */
  readonly orders: any[] = [];
  /** The specs that it has started runs from. */
  readonly started: any[] = [];
  readonly deleted = new Set<string>();
  /** What a new run turns into. */
  onStart: Pick<Run, 'state' | 'reason'> = { state: 'running' };
  /** Which wants end a run. */
  endsOn = ['shutdown', 'gone'];
  /** If set, it reports the health of groups' members: why a guest of this spec has yet to pass, or null. */
  faultOf?: (spec: any) => string | null;
  silent = false;
  boot = randomUUID();
  seq = 0;
  private seen: { generation: number; position: number } | null = null;
  private readonly specs = new Map<string, object>();
  private purged: string[] = [];
  private readonly timer = setInterval(() => this.beat(), 100);

  private constructor(
    readonly name: string,
    readonly nats: NatsConnection,
    readonly token: string,
    /** Laid over every heartbeat. */
    public profile: object,
  ) {
    nats.subscribe(`drover.orders.${name}`, { callback: (_error, message) => this.obey(message.json()) });
  }

  static async join(
    cluster: Pick<TestCluster, 'api' | 'onRemove'>,
    name: string,
    profile: object = {},
    options: object = {},
  ): Promise<SmallAgent> {
    const { joinToken } = await cluster.api.post('/v1/hosts', { name, ...options });
    const { body } = await cluster.api.send('POST', '/v1/join', { token: joinToken }, { authorization: '' });
    const nats = await connectWith(body.nats, { reconnect: true, maxReconnectAttempts: -1, reconnectTimeWait: 100 });
    const agent = new SmallAgent(body.name, nats, body.token, profile);
    cluster.onRemove(() => agent.close());
    await cluster.api.shows(`/v1/hosts/${name}`, { state: expect.not.stringMatching('new') });
    return agent;
  }

  heartbeat(): object {
    const { boot, seen, purged } = this;
    const host = { protocol: 1, version: '0.1.0', cores: 4, memoryMiB: 4096, drivers: ['qemu', 'sim'] };
    return { ...host, boot, seq: ++this.seq, seen, runs: [...this.runs.values()], purged, ...this.profile };
  }

  publish(message: object | string): void {
    this.nats.publish(`drover.heartbeat.${this.name}`, typeof message === 'string' ? message : JSON.stringify(message));
  }

  set(run: string, state: string, reason?: string): void {
    Object.assign(this.runs.get(run)!, { state, reason });
  }

  /** Resolves once it has had this many more orders. Of any three, one answers a heartbeat sent after the call. */
  async hearsOrders(count = 3): Promise<void> {
    const goal = this.orders.length + count;
    await eventually(() => expect(this.orders.length).toBeGreaterThanOrEqual(goal));
  }

  async close(): Promise<void> {
    clearInterval(this.timer);
    await this.nats.close();
  }

  private beat(): void {
    // NATS ends the connection of a host that is removed.
    if (!this.silent && !this.nats.isClosed()) this.publish(this.heartbeat());
  }

  private obey(orders: any): void {
    if (this.silent || (this.seen && orders.position < this.seen.position)) return;
    this.orders.push(orders);
    this.seen = { generation: orders.generation, position: orders.position };
    const hasEnded = ({ state }: Run) => state === 'exited' || state === 'failed';
    for (const { run, instance, want, spec, care } of orders.runs) {
      const known = this.runs.get(run);
      if (this.endsOn.includes(want) && !(known && hasEnded(known)))
        this.runs.set(run, { run, instance, state: 'exited' });
      else if (!known && spec) {
        this.started.push(spec);
        this.runs.set(run, { run, instance, ...this.onStart });
        this.specs.set(run, spec);
      } else if (known && care && this.faultOf) {
        const reason = this.faultOf(this.specs.get(run));
        known.health = { care, state: reason === null ? 'healthy' : 'starting', reason };
      }
    }
    const named = new Set(orders.runs.map(({ run }: Run) => run));
    for (const run of this.runs.values()) if (hasEnded(run) && !named.has(run.run)) this.runs.delete(run.run);
    this.purged = orders.purge ?? [];
    for (const disk of this.purged) this.deleted.add(disk);
  }
}
