import type { Machine } from './host/machine';
import type { Operator } from './operator';
import { CALM } from './world/network';
import type { Program } from './world/program';
import type { Listener, World } from './world/world';

export type Stage = Readonly<{ world: World; machines: readonly Machine[]; operator: Operator }>;

/** Begins a fault that lasts `ms`, and sees to its end. */
type Fault = (stage: Stage, ms: number) => void;

export const LONGEST_FAULT_MS = 40_000;

/** Postgres ends the session of a writer that has been silent this long. */
const LOCK_IDLE_MS = 10_000;

function kill({ log }: World, program: Program<Listener>): void {
  if (log.lockHolder === program.life) log.lockHolder = undefined;
  program.kill();
}

function restart({ machines }: Stage, program: Program<Listener>): void {
  if (machines.find(({ name }) => name === program.name)?.isOn !== false) program.start();
}

const crash: Fault = (stage, ms) => {
  const { world } = stage;
  const program = world.dice.pick(world.programs);
  kill(world, program);
  world.clock.after(ms, () => restart(stage, program));
};

const freeze: Fault = ({ world }, ms) => {
  const program = world.dice.pick(world.programs);
  const { life } = program;
  program.freeze(ms);
  if (ms <= LOCK_IDLE_MS) return;
  world.clock.after(LOCK_IDLE_MS, () => {
    if (world.log.lockHolder === life) world.log.lockHolder = undefined;
  });
};

const partition: Fault = ({ world: { dice, network, clock, programs } }, ms) => {
  const names = dice.chance(0.15) ? programs.map(({ name }) => name) : [dice.pick(programs).name];
  const sides = dice.pick([[network.mute], [network.deaf], [network.mute, network.deaf]]);
  for (const side of sides) for (const name of names) side.add(name);
  clock.after(ms, () => sides.forEach((side) => names.forEach((name) => side.delete(name))));
};

const storm: Fault = ({ world }, ms) => {
  const { dice, network } = world;
  network.weather = { loss: dice.roll() * 0.4, doubling: dice.roll() * 0.4, lateness: dice.roll() * 0.4 };
  world.clock.after(ms, () => (network.weather = CALM));
};

const postgresAway: Fault = ({ world: { log, clock } }, ms) => {
  log.reachable = false;
  clock.after(ms, () => (log.reachable = true));
};

/** Two managers then think that they lead. */
const lostLock: Fault = ({ world: { log } }) => void (log.lockHolder = undefined);

const doubtfulCommits: Fault = ({ world }, ms) => {
  world.doubtfulCommits = 0.3;
  world.clock.after(ms, () => (world.doubtfulCommits = 0));
};

const clockJump: Fault = ({ world }) => void (world.wallShiftMs += world.dice.between(-7_200_000, 7_200_000));

const guestCrash: Fault = ({ world, machines }) => {
  const guests = machines.flatMap((machine) => [...machine.guests.values()]);
  if (guests.length > 0) world.dice.pick(guests).fail('it crashed');
};

/** An operator who fences a host keeps it off until the fence has been answered. */
const powerCut: Fault = ({ world, machines, operator }, ms) => {
  const machine = world.dice.pick(machines);
  const agent = world.programs.find(({ name }) => name === machine.name);
  if (!machine.isOn || !agent) return;
  agent.kill();
  machine.powerOff();
  const powerOn = (): void => {
    machine.isOn = true;
    agent.start();
  };
  world.clock.after(ms, () =>
    world.dice.chance(0.5) ? operator.send({ type: 'FenceHost', host: machine.name }, powerOn) : powerOn(),
  );
};

export const FAULTS: Readonly<Record<string, Fault>> = {
  crash,
  freeze,
  partition,
  storm,
  postgresAway,
  lostLock,
  doubtfulCommits,
  clockJump,
  guestCrash,
  powerCut,
};
