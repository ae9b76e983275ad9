// The promise on stored data: whatever any release wrote still reads the same. A failure here is mended in the code.
import { createHash } from 'node:crypto';
import { readdirSync, readFileSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import pino from 'pino';
import { type ClusterEvent, EVENT_TYPES, foldInto, hasEnded, isKnown, KINDS, upcast } from '#libs/domain';
import { requireProgram, VERSION } from '#libs/runtime';
import { startPostgres } from '../../apps/launcher/backing';
import { choosePort } from '../../apps/launcher/backing/ports';
import { fromRow, toRow } from '../../libs/event-log/projections/tables';
import { cliOf } from '../support/cli';
import { TestCluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import {
  FIXTURES,
  frozenVersions,
  MARK,
  output,
  postgresEnv,
  readingOfCluster,
  readingOfLog,
  readPacked,
} from '../support/fixtures';
import { guestPids } from '../support/processes';

const logsOf = (version: string): string[] =>
  readdirSync(join(FIXTURES, version, 'logs')).flatMap((file) => /^(.*)\.jsonl\.gz$/.exec(file)?.[1] ?? []);

const eventsOf = (version: string, log: string): ClusterEvent[] =>
  readPacked(join(FIXTURES, version, 'logs', `${log}.jsonl.gz`))
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));

test('this version has fixtures, with every type of event; `npm run fixtures` makes them', () => {
  expect(frozenVersions()).toContain(VERSION);
  const types = new Set<string>(logsOf(VERSION).flatMap((log) => eventsOf(VERSION, log).map(({ type }) => type)));
  expect(Object.keys(EVENT_TYPES).filter((type) => !types.has(type))).toEqual([]);
});

/** The SHA-256 of what `sha256sum` prints for a released version's files, in order. A line here never changes. */
const RELEASED: Record<string, string> = {
  '0.1.0': '1a1234412d2912f6152cd8ee995a2e7b1572f1ffbe4d1a62ff92468f95b79287',
};

const sha256 = (content: string | Buffer) => createHash('sha256').update(content).digest('hex');

test.each(frozenVersions().filter((version) => version !== VERSION))(
  'the fixtures of %s are as released',
  (version) => {
    const folder = join(FIXTURES, version);
    const files = readdirSync(folder, { recursive: true, encoding: 'utf8' }).filter((name) => name !== 'logs');
    const listing = files.sort().map((name) => `${sha256(readFileSync(join(folder, name)))}  ${name}\n`);
    expect(sha256(listing.join(''))).toBe(RELEASED[version]);
  },
);

/** 0.1.0 did not count images and saved memory as disk that a project uses. */
function uncountedIn({ images, instances }: any, events: readonly ClusterEvent[]) {
  const hasSavedMemory = ({ id }: any) =>
    events.findLast(
      ({ stream, type }) => stream === `instance/${id}` && /\.(suspended|running|stopped|destroyed)$/.test(type),
    )?.type === 'instance.suspended';
  return [
    ...images.map(({ project, sizeBytes }) => ({ project, sizeMiB: Math.ceil(sizeBytes / 2 ** 20) })),
    ...instances.filter(hasSavedMemory).map(({ project, memoryMiB }) => ({ project, sizeMiB: memoryMiB })),
  ];
}

describe.each(frozenVersions())('what %s stored', (version) => {
  const frozen = (...path: string[]) => join(FIXTURES, version, ...path);
  const { span, backup, served } = JSON.parse(readPacked(frozen('expected.json.gz')));
  let cluster: TestCluster;
  afterEach(() => cluster?.remove());

  test.each(logsOf(version))('the log %s folds to the same state and usage', (log) => {
    const events = eventsOf(version, log);
    expect(events.filter((event) => !isKnown(event))).toEqual([]);
    const { usage, ...state } = JSON.parse(readPacked(frozen('logs', `${log}.expected.json.gz`)));
    const reading = readingOfLog(events.map(upcast));
    if (version === '0.1.0')
      for (const { project, sizeMiB } of uncountedIn(state, events))
        state.projects.find(({ name }) => name === project).used.diskMiB += sizeMiB;
    // A later release may show more fields.
    expect(reading).toMatchObject(state);
    expect(reading.usage).toEqual(usage);
  });

  test.each(logsOf(version))('after each event of the log %s, a row loads as the entity that was folded', (log) => {
    const stored = (value: object) => JSON.parse(JSON.stringify(value));
    // An entry in the trash has the id of its instance.
    const entities = new Map(KINDS.map((kind) => [kind, new Map()]));
    for (const event of eventsOf(version, log).map(upcast)) {
      const [kind, id] = [KINDS.find((each) => event.stream.startsWith(`${each}/`)), event.stream.split('/')[1]];
      const folded = kind && foldInto(entities.get(kind), kind, [event]).get(id);
      if (folded && !hasEnded(folded))
        expect(stored(fromRow(kind, stored(toRow(kind, folded))))).toEqual(stored(folded));
    }
  });

  test('its backup restores, and the cluster has the same past', async () => {
    cluster = new TestCluster();
    const file = join(cluster.scratch, 'backup.tar');
    writeFileSync(file, gunzipSync(readFileSync(frozen('backup.tar.gz'))));
    expect(JSON.parse(await cliOf(cluster).ok('admin restore --json', file)).backup).toMatchObject(backup);
    await takeFreePorts(cluster.dir, 'nats.json');
    const { events, usage, images } = await readingOfCluster((await cluster.start()).api, span);
    expect({ events, usage, images }).toMatchObject({
      events: served.events,
      usage: served.usage,
      images: served.images,
    });
  });

  test('drover up on its folder serves the same, starts its guests from their disks, and restores its backup', async () => {
    cluster = new TestCluster(['--hosts', '2', '--sim-hosts', '1']);
    const { dir } = cluster;
    mkdirSync(dir, { mode: 0o700 });
    await output(['tar', '-xzf', frozen('folder.tar.gz'), '--no-same-owner', '-C', dir]);
    // As whoever moves a folder to another machine has to.
    rmSync(join(dir, 'shared', 'fencing', 'inode'));
    await takeFreePorts(dir, 'nats.json', 'postgres.json');
    const dump = join(cluster.scratch, 'postgres.sql');
    writeFileSync(dump, readPacked(frozen('postgres.sql.gz')));
    const postgres = await startPostgres(dir, pino({ enabled: false }));
    const load = [requireProgram('psql'), '--no-psqlrc', '--set=ON_ERROR_STOP=1', '--single-transaction', '-f', dump];
    await output(load, postgresEnv(postgres.databaseUrl)).finally(() => postgres.stop());

    const { api } = await cluster.start();
    await eventually(async () => {
      expect(guestPids(dir)).toHaveLength(2);
      expect(await readingOfCluster(api, span)).toMatchObject(served);
    });
    await cliOf(cluster).ok('admin verify');
    await expectMark(cluster, 'marked');
    // 0.1.0 had no stores.
    if (version === '0.1.0') return;
    const { items } = await api.get('/v1/backups');
    const { id } = items.find(({ instance }: any) => instance === 'marked');
    await cliOf(cluster).ok('backup restore --name restored', id);
    await expectMark(cluster, 'restored');
  });
});

async function expectMark({ api, dir }: TestCluster, instance: string): Promise<void> {
  const { digest } = await api.post('/v1/images', { name: `copy-of-${instance}`, instance });
  const copy = join(dir, 'blobs', digest.replace('sha256:', ''));
  await output([requireProgram('qemu-io'), '-r', '-f', 'qcow2', '-c', `read ${MARK}`, copy]);
}

async function takeFreePorts(dir: string, ...files: string[]): Promise<void> {
  for (const path of files.map((file) => join(dir, file)))
    writeFileSync(path, JSON.stringify({ ...JSON.parse(readFileSync(path, 'utf8')), port: await choosePort() }));
}
