// A simulated cluster, put together: the services, the hosts, the users and the referee.
import assert from 'node:assert';
import { Orchestrator, Scheduler } from '#libs/control';
import type { Host, Settings } from '#libs/domain';
import { SimulatedAgent } from './host/agent';
import { Machine } from './host/machine';
import { SimulatedSlotReader } from './host/slot-reader';
import { Referee } from './referee/referee';
import { SimulatedManager } from './services/manager';
import { SimulatedMonitor } from './services/monitor';
import { SimulatedProposer } from './services/proposer';
import { Operator } from './workload/operator';
import { STORE_IMAGE } from './workload/volumes';
import type { World } from './world/world';

export type ClusterOptions = Readonly<{
  /** How many processes each service has. */
  copies: Readonly<Record<'manager' | 'scheduler' | 'orchestrator' | 'monitor', number>>;
  settings: Partial<Settings>;
  hasPowerSwitch: boolean;
}>;

/** Longer than any deadline or back-off. */
const SETTLE_LIMIT_MS = 900_000;
/** Messages from before the end of the faults may still be on their way for this long. */
const AFTERMATH_MS = 25_000;
/** Somebody notices a host that the power-off command has switched off. */
const SWITCHED_OFF_MS = 20_000;

export class SimulatedCluster {
  readonly operator: Operator;
  readonly referee: Referee;

  constructor(
    readonly world: World,
    { copies, settings, hasPowerSwitch }: ClusterOptions,
  ) {
    this.referee = new Referee(world);
    this.operator = new Operator(world);
    const run = (service: keyof ClusterOptions['copies'], boot: Parameters<World['run']>[1]): void => {
      for (let n = 1; n <= copies[service]; n++) world.run(`${service}-${n}`, boot);
    };
    run('manager', (self) => new SimulatedManager(world, self));
    world.clock.pass(300);
    const powerSwitch = hasPowerSwitch ? this.switchOff.bind(this) : undefined;
    run('scheduler', (self) => new SimulatedProposer(world, self, (cluster) => new Scheduler(cluster)));
    run('orchestrator', (self) => new SimulatedProposer(world, self, (cluster) => new Orchestrator(cluster)));
    run('monitor', (self) => new SimulatedMonitor(world, self, powerSwitch));
    this.operator.send({ type: 'Configure', settings });
    this.operator.send(STORE_IMAGE);
  }

  /** `prepare` may give it guests before its agent starts. */
  addHost(name: string, clockRate = 1, prepare?: (machine: Machine) => void): void {
    const { world } = this;
    const machine = new Machine(name, world, clockRate);
    world.machines.push(machine);
    prepare?.(machine);
    this.operator.send({ type: 'RegisterHost', name, joinHash: name });
    machine.programs.push(
      world.run(name, (self) => new SimulatedAgent(world, self, machine)),
      world.run(`slot-reader-${name}`, (self) => new SimulatedSlotReader(world, self, machine)),
    );
  }

  /** An operator's fence is truthful: the host is off from before it is asked for until it has been accepted. */
  cutPowerAndFence(machine: Machine, afterMs: number): void {
    const restore = machine.cutPower();
    this.world.clock.after(afterMs, () =>
      this.operator.sendUntilAnswered({ type: 'FenceHost', host: machine.name }, restore),
    );
  }

  /** Lets time pass until `whatIsUnsettled` finds nothing, and the log has been still for a while. */
  settle(whatIsUnsettled: () => string | undefined): void {
    const { clock, log } = this.world;
    const limit = clock.now + SETTLE_LIMIT_MS;
    for (let stillSince = clock.now, position = log.events.length; ;) {
      clock.pass(1000);
      if (position !== log.events.length) [stillSince, position] = [clock.now, log.events.length];
      const isStill = clock.now - stillSince >= AFTERMATH_MS;
      if (!isStill && clock.now < limit) continue;
      const complaint = this.operator.isIdle ? whatIsUnsettled() : 'a command has no answer';
      if (isStill && complaint === undefined) return;
      assert(clock.now < limit, `promise 4: it never settles: ${complaint ?? 'the log keeps growing'}`);
    }
  }

  private switchOff({ name, epoch }: Host, done: (isOff: boolean) => void): void {
    const machine = this.world.machineOf(name);
    machine.later(() => {
      if (machine.isFaulty()) return done(false);
      this.world.tell({ kind: 'switched-off', machine, epoch });
      this.cutPowerAndFence(machine, SWITCHED_OFF_MS);
      done(true);
    });
  }
}
