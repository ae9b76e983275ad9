import assert from 'node:assert';
import { Agent, type AgentAction, type JobOrder, type Orders } from '#libs/control';
import { DEFAULT_SETTINGS } from '#libs/domain';
import { type Listener, RELEASE, type Self, type World } from '../world/world';
import type { Machine } from './machine';

export const HOST_SIZE = { cores: 4, memoryMiB: 4096 } as const;

/** The real agent's logic, over a simulated machine. */
export class SimulatedAgent implements Listener {
  private readonly agent: Agent;

  constructor(
    private readonly world: World,
    private readonly self: Self,
    private readonly machine: Machine,
  ) {
    const features = ['shared-storage', 'migration', 'jobs'];
    const description = { ...HOST_SIZE, version: RELEASE, boot: world.dice.id(), drivers: ['sim'], features };
    const found = [...machine.guests.values()].map(({ run, status }) => ({ ...run, status }));
    this.agent = new Agent(description, machine.seen, found);
    machine.onChange = (guest) =>
      self.after(0, () => {
        this.agent.observe(guest.run.run, guest.status);
        this.beatIfNews();
      });
    self.after(0, () => this.beat());
    self.every(DEFAULT_SETTINGS.heartbeatMs, () => this.beat());
  }

  onOrders(orders: Orders): void {
    if (!this.agent.accepts(orders)) return;
    this.machine.seen = { generation: orders.generation, position: orders.position };
    for (const action of this.agent.obey(orders, this.world.clock.now)) this.perform(action);
    this.beatIfNews();
  }

  onProbe(answer: (heartbeat: unknown) => void): void {
    answer(this.agent.heartbeat(this.world.clock.now));
  }

  private perform(action: AgentAction): void {
    const { machine } = this;
    switch (action.do) {
      case 'start':
        assert(!machine.guests.has(action.run.run), `promise 2: the run ${action.run.run} was started twice`);
        return machine.add(action.run).launch();
      case 'steer':
        return machine.guests.get(action.run)?.steer(action.intent);
      case 'forget':
        return void machine.guests.delete(action.run);
      case 'purge':
        machine.purge(action.disk);
        return this.agent.chores.endPurge(action.disk, true);
      case 'begin-job':
        return this.work(action.job);
      case 'abort-job':
        return;
    }
  }

  private work({ job, disks, cancel }: JobOrder): void {
    const inThisLife = this.self.bind();
    this.machine.later(() =>
      inThisLife(() => {
        const error = cancel || this.machine.isFaulty() ? 'qemu-img failed' : this.machine.prepare({ disks });
        this.agent.chores.endJob({ job, error: error ?? null, digests: [] });
        this.beatIfNews();
      }),
    );
  }

  private beatIfNews(): void {
    if (this.agent.hasNews) this.beat();
  }

  private beat(): void {
    const { name } = this.self;
    const heartbeat = this.agent.heartbeat(this.world.clock.now);
    this.world.publish(name, 'onHeartbeat', (monitor) => monitor.onHeartbeat?.(name, heartbeat));
  }
}
