// Failure stories: a script goes in, and what the log and the guests did comes out. The referee watches as in any seed.
import assert from 'node:assert';
import { type Command, DEFAULT_PROJECT as project, type Settings } from '#libs/domain';
import { crash, cutFromNats, freeze, split, stopNats, stopPostgres } from './faults/inject';
import { SimulatedCluster } from './cluster';
import type { Observation } from './world/observation';
import { linkOf } from './world/network';
import { World } from './world/world';
import { builtFrom } from './workload/builds';

type Story = Readonly<{
  /** Lines of `TIME VERB SUBJECT [WORD | KEY=VALUE]... [for TIME]`. With no `for`, a fault never ends. */
  script: readonly string[];
  hosts?: readonly string[];
  settings?: Partial<Settings>;
  hasPowerSwitch?: boolean;
}>;

type Cue = Readonly<{
  simulation: SimulatedCluster;
  world: World;
  subject: string;
  options: Record<string, any>;
  ms: number;
}>;

const LENGTH_MS = 150_000;
const FOR_EVER_MS = 1e9;

const TOLD =
  /^(host\.(up|down|fenced)|group\.(repaired|updated|update-failed|rolling-back)|instance\.(placed|running|orphaned|returned|broken|failed|stopped|destroy.*|migrat(ing|ed|ion-aborted)))$/;

const programOf = ({ world, subject }: Cue) => world.programs.get(subject)!;

const commanding = (command: (cue: Cue) => Command) => (cue: Cue) =>
  cue.simulation.operator.send(command(cue), (reply) => assert.equal(reply.outcome, 'done', JSON.stringify(reply)));

const VERBS: Record<string, (cue: Cue) => unknown> = {
  create: commanding(({ subject: name, options }) => ({
    type: 'CreateInstances',
    project,
    request: { name, driver: 'sim', storage: 'shared', ...options },
  })),
  migrate: commanding(({ subject, options }) => ({ type: 'MigrateInstance', project, instance: subject, ...options })),
  destroy: commanding(({ subject }) => ({ type: 'DestroyInstance', project, instance: subject })),
  stop: commanding(({ subject }) => ({ type: 'StopInstance', project, instance: subject })),
  commit: commanding(({ subject: group, options: { build, size, ids, timeoutSeconds, startSeconds = 5 } }) => ({
    type: 'CommitGroup',
    project,
    group,
    spec: {
      template: { driver: 'sim', storage: 'shared', ...builtFrom(String(build)) },
      ...(ids ? { logicalIds: ids.split(',') } : { size }),
      health: { tcp: { port: 80 }, startSeconds, graceSeconds: 10 },
      ...(timeoutSeconds && { update: { timeoutSeconds } }),
    },
  })),
  fence: commanding(({ subject }) => ({ type: 'FenceHost', host: subject })),
  set: commanding(({ options }) => ({ type: 'Configure', settings: options })),
  add: ({ simulation, subject }) => simulation.addHost(subject),
  'power-off': ({ world, subject, ms }) => world.clock.after(ms, world.machineOf(subject).cutPower()),
  'shut-down': ({ world, subject, ms }) => world.machineOf(subject).shutDown(ms),
  crash: (cue) => crash(cue.world, programOf(cue), cue.ms),
  freeze: (cue) => freeze(cue.world, programOf(cue), cue.ms),
  'cut-nats': ({ world, subject, ms }) => cutFromNats(world, subject, ms),
  'cut-storage': ({ world, subject, ms }) => world.storage.hanging.add(subject, ms),
  'cut-postgres': ({ world, subject, ms }) => world.log.away.add(subject, ms),
  split: ({ world, subject, ms }) => split(world, subject.split(','), ms),
  'delay-word': ({ world, subject, ms }) =>
    world.all('manager').forEach(({ name }) => world.network.clogged.add(linkOf(subject, name), ms)),
  outage: ({ world, subject, ms }) => ({ nats: stopNats, postgres: stopPostgres })[subject]!(world, ms),
  'freeze-watchdog': ({ world, subject, ms }) => world.machineOf(subject).watchdog!.freeze(ms),
  'kill-watchdog': ({ world, subject }) => world.machineOf(subject).watchdog!.die('killed'),
  'shift-clock': ({ world, subject }) => (world.wallShiftMs += msOf(subject)),
  'slow-work': ({ world, subject }) => (world.workMs = [msOf(subject), msOf(subject)]),
};

const msOf = (time: string) => Math.round(parseFloat(time) * 1000);

const valueOf = (text = 'true') => (/^(\d+|true|false)$/.test(text) ? JSON.parse(text) : text);

function schedule(simulation: SimulatedCluster, line: string) {
  const [what, length] = line.split(' for ');
  const [time, verb, subject = '', ...words] = what!.split(' ');
  const options = Object.fromEntries(words.map((word) => word.split('=')).map(([key, text]) => [key, valueOf(text)]));
  const { world } = simulation;
  const cue = { simulation, world, subject, options, ms: length ? msOf(length) : FOR_EVER_MS };
  world.clock.after(msOf(time!), () => VERBS[verb!]!(cue));
}

function lineOf(observation: Observation): string | undefined {
  if (observation.kind === 'marked') return `${observation.host.name} is marked`;
  if (observation.kind === 'switched-off') return `${observation.machine.name} is switched off`;
  if (observation.kind === 'died') return `${observation.guest.run.spec.name} dies: ${observation.death}`;
  if (observation.kind !== 'logged' || !TOLD.test(observation.event.type)) return undefined;
  const { type, data }: { type: string; data: any } = observation.event;
  return [data.name, type, type === 'instance.placed' ? data.host : data.by].filter(Boolean).join(' ');
}

export function tell({ script, hosts = ['h1', 'h2'], settings = {}, hasPowerSwitch = false }: Story) {
  const world = new World(1);
  world.workMs = [100, 100];
  const copies = { manager: 2, scheduler: 1, orchestrator: 1, monitor: 2 };
  const simulation = new SimulatedCluster(world, { copies, settings, hasPowerSwitch });
  for (const host of hosts) simulation.addHost(host);
  world.clock.pass(5000);
  const begin = world.clock.now;
  const lines: string[] = [];
  world.observers.push((observation) => {
    const line = lineOf(observation);
    if (line) lines.push(`${Math.floor((world.clock.now - begin) / 1000)}s ${line}`);
  });
  for (const line of script) schedule(simulation, line);
  world.clock.pass(LENGTH_MS);
  const { truth, events } = world.log;
  return {
    after: (time: string) => lines.filter((line) => msOf(line) >= msOf(time)),
    /** The guests that execute at the end, as `NAME@HOST`. */
    guests: world.machines
      .flatMap(({ name, guests }) =>
        [...guests.values()].flatMap((g) => (g.executes ? `${g.run.spec.name}@${name}` : [])),
      )
      .sort(),
    reasonOf: (type: string) =>
      events.flatMap((event) => (event.type === type && 'reason' in event.data ? event.data.reason : []))[0],
    coresOn: (host: string) => truth.instances.on(host).cores,
    events,
  };
}
