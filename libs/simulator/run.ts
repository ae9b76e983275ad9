// One simulated life of a cluster: users work and faults strike for a while, and then all must settle.
import assert from 'node:assert';
import { Orchestrator, type Run, Scheduler } from '#libs/control';
import type { ClusterEvent } from '#libs/domain';
import { FAULTS, LONGEST_FAULT_MS } from './faults';
import { SimulatedAgent } from './host/agent';
import { Machine } from './host/machine';
import { Operator } from './operator';
import { Referee } from './referee';
import { Follower } from './services/follower';
import { SimulatedManager } from './services/manager';
import { SimulatedMonitor } from './services/monitor';
import { SimulatedProposer } from './services/proposer';
import { Program } from './world/program';
import { type Listener, type Self, World } from './world/world';

/** `broken` is the promise that was broken, if one was. `story` has the faults and the events, in order. */
export type Outcome = Readonly<{ broken: string | null; events: readonly ClusterEvent[]; story: readonly string[] }>;

const HOSTS = ['h1', 'h2', 'h3'];
const TROUBLE_MS = 90_000;
/** Longer than any deadline or back-off. */
const SETTLE_LIMIT_MS = 900_000;
/** Messages from before the end of the faults may still be on their way for this long. */
const AFTERMATH_MS = 25_000;

/** Short enough to pass during a fault. The start's is not among them: a guest killed for lateness is no fault's doing. */
const TIMEOUTS = { stopGraceMs: 5000, pauseTimeoutMs: 5000, migrationTimeoutMs: 10_000, storageTimeoutMs: 10_000 };

export function simulate(seed: number): Outcome {
  const world = new World(seed);
  const referee = new Referee(world);
  const story: string[] = [];
  const tell = (line: string): void => void story.push(`${(world.clock.now / 1000).toFixed(3)}s ${line}`);
  const { onEvent } = world.log;
  world.log.onEvent = (event) => {
    tell(describe(event));
    onEvent(event);
  };
  try {
    const operator = assemble(world, referee);
    makeTrouble(world, referee, operator, tell);
    settle(world, referee, operator);
    return { broken: null, events: world.log.events, story };
  } catch (error) {
    if (!(error instanceof assert.AssertionError)) throw error;
    return { broken: error.message, events: world.log.events, story };
  }
}

const describe = ({ type, actor, data }: ClusterEvent): string =>
  [
    type,
    'name' in data && data.name,
    'state' in data && `${data.state} ${data.host ?? ''} ${data.reason ?? ''}`,
    `(${actor})`,
  ]
    .filter(Boolean)
    .join(' ');

/** Two of every service, and three hosts. */
function assemble(world: World, referee: Referee): Operator {
  const run = (name: string, boot: (self: Self) => Listener): void => {
    const program = new Program<Listener>(name, world.clock, boot);
    world.programs.push(program);
    program.start();
  };
  for (const n of [1, 2]) run(`manager-${n}`, (self) => new SimulatedManager(world, self));
  world.clock.pass(1000);
  for (const n of [1, 2]) {
    run(`scheduler-${n}`, (self) => new SimulatedProposer(world, self, (cluster) => new Scheduler(cluster)));
    run(`orchestrator-${n}`, (self) => new SimulatedProposer(world, self, (cluster) => new Orchestrator(cluster)));
    run(`monitor-${n}`, (self) => new SimulatedMonitor(world, self));
  }
  const terminal = new Program<Listener>('operator', world.clock, () => ({}));
  terminal.start();
  const operator = new Operator(world, terminal);
  operator.send({ type: 'Configure', settings: { ...TIMEOUTS, maxMigrations: world.dice.between(1, 2) } });
  for (const name of HOSTS) {
    const machine = new Machine(name, world, referee);
    referee.machines.push(machine);
    operator.send({ type: 'RegisterHost', name, joinHash: name });
    if (world.dice.chance(0.2)) machine.add(strangerOn(name)).appear();
    run(name, (self) => new SimulatedAgent(world, self, machine));
  }
  world.clock.pass(3000);
  return operator;
}

/** A guest that the log has never heard of, and that has to be adopted rather than ended. */
const strangerOn = (host: string): Run => ({
  run: `run-on-${host}`,
  instance: `found-on-${host}`,
  spec: {
    name: `found-on-${host}`,
    driver: 'sim',
    cores: 1,
    memoryMiB: 128,
    ha: false,
    firmware: 'bios',
    image: null,
    disks: [{ id: `found-on-${host}-root`, name: 'root', storage: 'local', sizeMiB: null, image: null, exists: false }],
    nics: [],
    forwards: [],
    sshKeys: [],
    manual: false,
  },
});

/** Each seed has some kinds of fault and not others, at a pace of its own: a mix of all would drown the rare races. */
function makeTrouble(world: World, referee: Referee, operator: Operator, tell: (line: string) => void): void {
  const { dice, clock } = world;
  const kinds = Object.entries(FAULTS).filter(() => dice.chance(0.6));
  const meanGapMs = dice.duration(1000, 15_000);
  referee.mishaps = dice.pick([0, 0.05, 0.3]);
  for (let at = 0; at < TROUBLE_MS; at += dice.duration(1, 5000)) clock.after(at, () => operator.work());
  for (let at = 0; at < TROUBLE_MS && kinds.length > 0; at += dice.between(1, 2 * meanGapMs)) {
    const [name, fault] = dice.pick(kinds);
    const ms = dice.duration(100, LONGEST_FAULT_MS);
    clock.after(at, () => {
      tell(`fault: ${name} for ${ms} ms`);
      fault({ world, machines: referee.machines, operator }, ms);
    });
  }
  clock.pass(TROUBLE_MS + LONGEST_FAULT_MS);
  referee.mishaps = 0;
}

function settle({ clock, log, programs }: World, referee: Referee, operator: Operator): void {
  const unrest = (): string | undefined => (operator.isIdle ? referee.unrest : 'a command has no answer');
  const limit = clock.now + SETTLE_LIMIT_MS;
  // At rest means that nothing is under way, and that a while later the log has not grown.
  let position = -1;
  while (position !== log.events.length || unrest() !== undefined) {
    assert(clock.now < limit, `promise 4: it never settles: ${unrest() ?? 'the log keeps growing'}`);
    position = log.events.length;
    clock.pass(AFTERMATH_MS);
  }
  const replicas = programs.flatMap(({ life }) => (life instanceof Follower ? life.cluster : []));
  referee.checkLog(operator.acknowledged, replicas);
}
