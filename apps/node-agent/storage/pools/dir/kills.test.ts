// Each job is cut short at every step that others can see, and is then given to the next agent.
import type { DiskSpec, JobOrder } from '#libs/control';
import { JailedCommand } from '#libs/jail';
import { files } from '../../../system/files';
import { Bench, targetOf } from '../../bench.testing';
import { jobOf, Site } from '../../storage.testing';

const site = new Site();

afterEach(() => jest.restoreAllMocks());

type Call = (...args: never[]) => Promise<unknown>;

/** From its `fatal` step on the agent changes nothing, so it cannot undo either. Says whether it got that far. */
async function runUntil(fatal: number, bench: Bench, job: JobOrder): Promise<boolean> {
  let steps = 0;
  const death = new AbortController();
  const mortal = <Real extends Call>(real: Real, isStep: (...args: Parameters<Real>) => boolean): Real =>
    function (this: unknown, ...args: Parameters<Real>) {
      if (steps < fatal && isStep(...args)) steps++;
      if (steps === fatal) death.abort();
      return steps === fatal ? Promise.reject(new Error('killed')) : real.apply(this, args);
    } as Real;
  const real = { ...files };
  const { run } = JailedCommand.prototype;
  jest.spyOn(JailedCommand.prototype, 'run').mockImplementation(mortal(run, () => false));
  for (const name of ['link', 'rename', 'remove', 'release', 'removeFolder', 'create'] as const) {
    // Nothing counts until a manifest is linked, or a disk or a draft is renamed.
    const isStep = (_: string, to = ''): boolean => /\.(json|layers)$|base\.qcow2$/.test(to);
    jest
      .spyOn(files, name)
      .mockImplementation(mortal(real[name] as (path: string, to?: string) => Promise<void>, isStep));
  }
  const { guest } = bench;
  const dying = guest && {
    ...guest,
    qmp: mortal(guest.qmp, (command) => /^(transaction|block-|job-|blockdev-del)/.test(command)),
  };
  await bench.host.storage.runJob(job, dying, death.signal).catch((error: unknown) => {
    if (steps < fatal) throw error;
  });
  jest.restoreAllMocks();
  return steps === fatal;
}

type Story = Readonly<{
  kind: JobOrder['kind'];
  tag: string | null;
  isLive: boolean;
  /** One disk shows as much as two, unless the job must be of all or none. */
  count: 1 | 2;
  /** The cells and tags of each disk, then those of each target, if the job succeeds. */
  done: string[];
}>;

/** The disks have no image. They hold 1,2,0,0, and `s` holds 1,0,0,0. */
const STORIES: Story[] = [
  { kind: 'snapshot', tag: 't', isLive: true, count: 2, done: ['1,2,0,0 s,t', '1,2,0,0 s,t'] },
  { kind: 'delete-snapshot', tag: 's', isLive: false, count: 1, done: ['1,2,0,0 '] },
  { kind: 'delete-snapshot', tag: 's', isLive: true, count: 1, done: ['1,2,0,0 '] },
  { kind: 'revert', tag: 's', isLive: false, count: 2, done: ['1,0,0,0 s', '1,0,0,0 s', '1,2,0,0 ', '1,2,0,0 '] },
  { kind: 'clone', tag: null, isLive: true, count: 1, done: ['1,2,0,0 s', '1,2,0,0 '] },
  { kind: 'move', tag: null, isLive: false, count: 2, done: ['1,2,0,0 s', '1,2,0,0 s', '1,2,0,0 s', '1,2,0,0 s'] },
];

async function stateOf(bench: Bench, disks: DiskSpec[]): Promise<string[]> {
  const tags = await bench.tags(disks);
  return (await bench.read(disks)).map((cells, index) => `${cells} ${tags[index]}`);
}

/** What the next agent meets takes turns, since every way at every step would take minutes. */
const SEQUELS = ['repeat', 'cancel', 'guest stopped'] as const;

test.each(STORIES)('$kind (live: $isLive) survives a kill at each step', async ({ kind, tag, isLive, count, done }) => {
  const bench = new Bench(site, await site.host());
  const model = await bench.make({ image: null }, count);
  await bench.write(model, 0, 1);
  await bench.run('snapshot', 's', model);
  await bench.write(model, 1, 2);
  const before = bench.host.list('disks');
  const ways = isLive ? SEQUELS : SEQUELS.slice(0, 2);
  let fatal = 1;
  for (let wasKilled = true; wasKilled; fatal++) {
    for (const sequel of process.env.DROVER_EVERY_KILL ? ways : [ways[fatal % ways.length]]) {
      const disks = model.map((disk) => targetOf(disk));
      await bench.run('move', null, model, { targets: disks });
      if (isLive) await bench.boot(disks);
      const targets = done.length > count ? disks.map((disk) => targetOf(disk)) : undefined;
      const job = { ...jobOf(kind, tag, disks), targets };
      wasKilled = await runUntil(fatal, bench, job);
      if (sequel === 'guest stopped') await bench.stop();
      const cancel = sequel === 'cancel';
      const [outcome] = await Promise.allSettled([bench.run(kind, tag, disks, { ...job, cancel })]);
      if (outcome.status === 'rejected' && !cancel) throw outcome.reason;
      // The guest must be writing where the manifest says.
      if (bench.guest) await bench.write(disks, 3, 7);
      const mark = (state: string, index: number) =>
        isLive && sequel !== 'guest stopped' && index < count ? state.replace(/0 /, '7 ') : state;
      await bench.stop();
      const isDone = outcome.status === 'fulfilled';
      const state = await stateOf(bench, [...disks, ...((isDone && targets) || [])]);
      expect({ fatal, sequel, state }).toEqual({
        fatal,
        sequel,
        state: (isDone ? done : disks.map(() => '1,2,0,0 s')).map(mark),
      });
      await bench.purge([...disks, ...(targets ?? [])]);
      expect(bench.host.list('disks')).toEqual(before);
    }
  }
  expect(fatal).toBeGreaterThan(3);
});

test.each([
  ['a plain disk', false],
  ['a disk with snapshots of 0.1.0', true],
])('%s survives a kill at each step of becoming layers', async (_, hasInner) => {
  const bench = new Bench(site, await site.host());
  for (let fatal = 1, wasKilled = true; wasKilled; fatal++) {
    const disks = await bench.make({ image: null }, 1);
    await bench.write(disks, 0, 1);
    if (hasInner) bench.host.fileOf(disks[0]!).snapshot('-c', 'old');
    wasKilled = await runUntil(fatal, bench, jobOf('snapshot', 's', disks));
    await bench.write(disks, 1, 2);
    await bench.run('snapshot', 's', disks);
    expect(await stateOf(bench, disks)).toEqual([hasInner ? '1,2,0,0 old,s' : '1,2,0,0 s']);
    expect(bench.host.list('disks')).not.toContain(`${disks[0]!.id}.qcow2`);
  }
});
