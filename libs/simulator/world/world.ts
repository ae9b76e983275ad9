import assert from 'node:assert';
import type { Reply, Submission } from '#libs/control';
import type { Guest } from '../host/guest';
import { GuestHooks } from '../host/hooks';
import type { Machine } from '../host/machine';
import { Clock } from './clock';
import { Random } from './random';
import type { Observation } from './observation';
import type { Listener } from './listener';
import { Log } from './log';
import { Network } from './network';
import { Program } from './program';
import { SharedStorage } from './storage';
import { SimulatedStore } from './store';

export const RELEASE = '1.0.0';

const SUBJECTS = [
  'onCommands',
  'onEvents',
  'onHeartbeat',
  'onOrders',
  'onProbe',
  'onPresence',
  'onBackupCall',
] as const;

/** What a process can do to itself, whatever it holds. */
export type ProcessTimers = Readonly<{ after(ms: number, work: () => void): void }> &
  Pick<Program, 'name' | 'bind' | 'every'>;

export type Observer = (observation: Observation) => void;

const COMMAND_TIMEOUT_MS = 8000;

/** All that is outside the processes. */
export class World {
  readonly clock = new Clock();
  readonly log = new Log(this.clock, (event) => this.tell({ kind: 'logged', event }));
  readonly random: Random;
  readonly network: Network;
  readonly storage: SharedStorage;
  readonly programs = new Map<string, Program>();
  readonly machines: Machine[] = [];
  readonly hooks: GuestHooks = new GuestHooks(this);
  readonly observers: Observer[] = [];
  /** How likely a start, a transfer or a job is to fail, and the least and the most time that one takes. */
  outages = 0;
  workMs: readonly [number, number] = [2, 3000];
  /** How far the managers' wall clocks are from the true time. */
  wallShiftMs = 0;
  /** How likely a commit is to lose its answer, whether or not it went through. */
  doubtfulCommits = 0;
  private readonly subscribers = new Map<string, Program[]>();
  private readonly stores = new Map<string, SimulatedStore>();

  constructor(seed: number) {
    this.random = new Random(seed);
    this.network = new Network(this.clock, this.random);
    this.storage = new SharedStorage(this.clock, this.random);
  }

  get guests(): Guest[] {
    return this.machines.flatMap(({ guests }) => [...guests.values()]);
  }

  get wallTime(): number {
    return 1e12 + this.clock.now + this.wallShiftMs;
  }

  tell(observation: Observation): void {
    for (const observer of this.observers) observer(observation);
  }

  run(name: string, boot: (self: ProcessTimers) => Listener): Program {
    const program = new Program(name, this.clock, boot);
    this.programs.set(name, program);
    program.start();
    for (const subject of SUBJECTS)
      if (program.life?.[subject]) this.subscribers.set(subject, [...(this.subscribers.get(subject) ?? []), program]);
    return program;
  }

  /** The processes of one service, such as `monitor`. */
  all(service: string): Program[] {
    return [...this.programs.values()].filter(({ name }) => name.startsWith(`${service}-`));
  }

  machineOf(host: string): Machine {
    const machine = this.machines.find(({ name }) => name === host);
    assert(machine, `there is no host ${host}`);
    return machine;
  }

  storeOf(name: string): SimulatedStore {
    const store = this.stores.get(name) ?? new SimulatedStore();
    this.stores.set(name, store);
    return store;
  }

  /** To every process that listens on the subject, or to the one named. */
  publish(
    from: string,
    subject: (typeof SUBJECTS)[number],
    deliver: (listener: Listener, name: string) => void,
    to?: string,
  ): void {
    for (const program of this.subscribers.get(subject) ?? []) {
      if (program.life === undefined || (to !== undefined && to !== program.name)) continue;
      this.network.send(from, program.name, () => program.handle((life) => deliver(life, program.name)));
    }
  }

  /** Calls `done` once, with the first answer or after the timeout. */
  submit(self: ProcessTimers, submissions: readonly Submission[], done: (replies: readonly Reply[]) => void): void {
    const inThisLife = self.bind();
    let waiting = true;
    const finish = (replies: readonly Reply[]): void => {
      if (waiting) done(replies);
      waiting = false;
    };
    const answerFrom = (manager: string) => (replies: readonly Reply[]) =>
      this.network.send(manager, self.name, () => inThisLife(() => finish(replies)));
    this.publish(self.name, 'onCommands', (manager, name) => manager.onCommands?.(submissions, answerFrom(name)));
    self.after(COMMAND_TIMEOUT_MS, () => finish(submissions.map(() => ({ outcome: 'unknown', detail: 'no answer' }))));
  }
}
