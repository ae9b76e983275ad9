// Random commands about instances and hosts, many of them senseless.
import type { Command } from '.';
import { ENDPOINT, PROFILE, type World } from './world.testing';

export const HOSTS = ['h1', 'h2'];
const ABLE = {
  ...PROFILE,
  cores: 8,
  memoryMiB: 8192,
  drivers: ['sim', 'qemu'],
  features: ['shared-storage', 'fencing', 'migration', 'jobs', 'volumes', 'live-changes'],
  hardware: { cpus: ['qemu64'], machines: ['pc-q35-7.2'], processor: 'any' } as const,
};
const MOSTLY_WELL = [
  'starting',
  'running',
  'running',
  'running',
  'running',
  'paused',
  'failed',
  'exited',
  'suspended',
] as const;
const MOSTLY_ILL = ['failed', 'failed', 'failed', 'failed', 'starting', 'running'] as const;

/** Makes a command of the world as it is, and three dice. */
type Draw = (world: World, a: number, b: number, c: number) => Command;

export const pick = <T>(items: readonly T[], die: number) => items[die % items.length]!;
const anyInstance = (world: World, die: number, state?: string) =>
  pick(
    [...world.cluster.instances.values()].filter((each) => !state || each.state === state),
    die,
  ) ?? { id: 'none' };
const ref = (world: World, die: number) => ({ project: 'default', instance: anyInstance(world, die).id });

const create: Draw = (_world, a, b, c) => ({
  type: 'CreateInstances',
  project: 'default',
  request: {
    name: `vm${a % 6}`,
    image: 'tiny',
    ...pick([{ storage: 'local' }, { storage: 'shared' }, { ha: true }] as const, c >> 2),
    cores: 1 + (b % 3),
    memoryMiB: 1500,
    apart: pick([null, null, 'k'], c),
  },
});
const place: Draw = (world, a, b) => ({
  type: 'PlaceInstance',
  instance: anyInstance(world, a, 'pending').id,
  host: pick(HOSTS, b),
});
const report: Draw = (world, a, b, c) => ({
  type: 'ReportHost',
  host: pick(HOSTS, a),
  profile: ABLE,
  runs: [...world.cluster.instances.on(pick(HOSTS, a)).instances.keys()].slice(c % 2).map((run, index) => ({
    run,
    state: pick(pick(HOSTS, a) === 'h1' ? MOSTLY_WELL : MOSTLY_ILL, b + index),
    addresses: [`10.0.0.${c % 3}`],
    clients: c % 5 === 0 ? ['10.0.0.1:0/1'] : undefined,
    reboots: { crash: 'panic', count: c % 4 },
    poll: { status: `${c % 2}`, error: null, lastGoodAt: null },
  })),
  purged: world.host(pick(HOSTS, a))?.purge ?? [],
});
/** A host that does as it is told, mostly. */
const obey: Draw = (world, a, b, c) => {
  const host = pick(HOSTS, a);
  const { instances, visitors } = world.cluster.instances.on(host);
  const outcome = b % 5 === 0 ? 'failed' : 'sent';
  const own = [...instances].map(([run, instance]) => {
    const { want, saveAttempt, change } = instance.run!;
    const { migration } = instance;
    return {
      run,
      state: /shutdown|gone/.test(want) ? 'exited' : want === 'suspended' && outcome === 'failed' ? 'running' : want,
      changed: change && { attempt: change.attempt, error: c % 3 === 0 ? 'QEMU refused it' : null },
      transfer: {
        attempt: migration?.target.id ?? saveAttempt ?? 'none',
        state: migration?.phase === 'preparing' ? 'sending' : outcome,
      },
    };
  });
  const visiting = [...visitors].map(([run, { migration }]) =>
    migration?.target.id === run
      ? { run, state: 'starting', listening: ENDPOINT, received: c % 2 === 0 }
      : { run, state: 'exited' },
  );
  const ended = world.cluster.jobs
    .on(host)
    .map(({ id: job }) => ({ job, error: c % 4 === 0 ? 'no space' : null, digests: [] }));
  return { type: 'ReportHost', host, profile: ABLE, runs: [...own, ...visiting], jobs: ended, purged: [] } as Command;
};
const expire: Draw = (world, a, b) => {
  const { id, deadline, job } = anyInstance(world, a, pick(['pending', undefined], b));
  if (job) return { type: 'ExpireJob', job: job.id };
  return { type: 'ExpireDeadline', instance: id, setAfter: deadline?.setAfter ?? 0 };
};
const migrate: Draw = (world, a, b, c) => ({
  type: 'MigrateInstance',
  project: 'default',
  instance: anyInstance(world, a, 'running').id,
  storage: pick([undefined, 'local', 'shared'] as const, b),
  host: pick([undefined, ...HOSTS], c),
});
const freeze: Draw = (world, a, b) => ({
  type: pick(['PauseInstance', 'UnpauseInstance', 'SuspendInstance', 'ResumeInstance'] as const, b),
  ...ref(world, a),
});
const snapshot: Draw = (world, a, b) => ({
  type: pick(['TakeSnapshot', 'RevertSnapshot', 'DeleteSnapshot', 'CaptureDisks'] as const, b),
  ...ref(world, a),
  snapshot: 's',
  rootOnly: true,
});
const useVolume: Draw = (world, a, b, c) => {
  const [project, name] = ['default', `v${c % 2}`];
  const volume = pick([...world.cluster.volumes.values()], a)?.id ?? 'none';
  const entry = pick([...world.cluster.trash.values()], a)?.id ?? 'none';
  return pick<Command>(
    [
      { type: 'CreateVolumes', project, request: { name, sizeMiB: 1, pool: pick(['local', 'shared'], a) } },
      { type: 'AttachVolume', volume: name, ...ref(world, a) },
      { type: 'DetachVolume', project, volume: name },
      { type: 'MoveVolume', project, volume, pool: pick(['local', 'shared'], c) },
      { type: 'DestroyVolume', project, volume: name },
      { type: 'CloneInstance', name: `vm${c % 6}`, ...ref(world, a) },
      { type: pick(['RestoreFromTrash', 'PurgeFromTrash'] as const, c), project, entry },
    ],
    b,
  );
};
const adopt: Draw = (world, a, b, c) => {
  const [instance, runs] = pick([...world.pastRuns, [`found${c}`, new Set<string>()] as const], a);
  const run = pick([...runs, `run-of-${instance}-${c % 2}`], c);
  return { type: 'AdoptRun', host: pick(HOSTS, b), instance, report: { run, state: 'running' }, guest: {} };
};

// Mostly the services' routine, or upsets would end every instance before it got far.
export const DRAWS: Draw[] = [
  ...Array<Draw[]>(6).fill([place, place, report, obey, obey, expire]).flat(),
  ...Array<Draw[]>(3).fill([migrate, freeze, snapshot, useVolume]).flat(),
  (world, a, b) => ({
    type: pick(['CancelMigration', 'NoteMonitorCall'] as const, b),
    ...ref(world, a),
    execute: 'stop',
    arguments: {},
  }),
  (world, a, b) => ({
    type: pick(['BeginMigration', 'EvacuateInstance'] as const, b),
    instance: anyInstance(world, a).id,
  }),
  create,
  create,
  (world, a) => ({ type: 'MarkHostDown', host: pick(HOSTS, a), epoch: world.host(pick(HOSTS, a))?.epoch ?? 0 }),
  (_world, a) => ({ type: 'FenceHost', host: pick(HOSTS, a) }),
  adopt,
  (world, a, b) => ({ type: pick(['StartInstance', 'RestartInstance'] as const, b), ...ref(world, a) }),
  (world, a, b) => ({ type: 'StopInstance', ...ref(world, a), force: b % 2 === 0 }),
  (world, a) => ({ type: 'DestroyInstance', ...ref(world, a) }),
  ...Array<Draw>(3).fill((world, a, b, c) => ({
    type: 'ChangeInstance',
    ...ref(world, a),
    changes: pick([{ cores: 1 + (b % 3) }, { memoryMiB: 1500 + 256 * (b % 3) }, { nics: Array(b % 3).fill({}) }], c),
  })),
  (world, a) => ({ type: 'MarkHostDown', host: pick(HOSTS, a), epoch: world.host(pick(HOSTS, a))?.epoch ?? 0 }),
  (_world, a, b) => ({
    type: pick(['FenceHost', 'DrainHost', 'UncordonHost', 'UncordonHost'] as const, b),
    host: pick(HOSTS, a),
  }),
  (world, a, b) =>
    world.host('h2')
      ? { type: 'RemoveHost', host: 'h2', force: b % 3 === 0 }
      : { type: 'RegisterHost', name: 'h2', joinHash: `${a}` },
  (_world, a) => ({ type: 'ChangeHost', host: 'h1', changes: { labels: { rack: `${a % 2}` } } }),
  (_world, a) => ({ type: 'Configure', settings: { maxMigrations: 1 + (a % 2) } }),
];
