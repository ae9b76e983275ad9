import { checkRole } from '../../commands/roles';
import type { FoundMachine, ImportWishes } from '../../values/import';
import { StorageWorld } from '../disks/storage.testing';
import { usedBy } from '../tenancy/quota';
import { nameFrom } from './plan';

const MIB = 2 ** 20;
const UUID = '564d1c0e-1111-4222-8333-444455556666';
const MAC = '00:50:56:aa:bb:01';

const WEB: FoundMachine = {
  ...{ kind: 'ovf', name: 'Web Server (prod)', uuid: UUID, cores: 2, memoryMiB: 512, firmware: 'uefi', tpm: true },
  ...{
    os: 'linux',
    diskBus: 'sata',
    nicModel: 'e1000e',
    nics: [{ mac: MAC, network: 'VM Network' }],
    notes: ['No sound.'],
  },
  disks: [
    { label: 'first', sizeMiB: 100 },
    { label: 'second', sizeMiB: 50 },
  ],
};

class ImportWorld extends StorageWorld {
  constructor() {
    super();
    for (const host of ['h1', 'h2']) {
      const profile = this.host(host).profile!;
      const features = [...profile.features, 'imports', 'uefi', 'tpm'];
      this.must({ type: 'ReportHost', host, profile: { ...profile, features }, runs: [], purged: [] });
    }
  }

  begin(wishes: ImportWishes = {}, more: object = {}, sizeMiB = 120) {
    const files = [{ name: 'web.ova', sizeBytes: sizeMiB * MIB }];
    return this.ask('BeginImport', { files, fingerprint: 'one', wishes, ...more });
  }

  whole(wishes: ImportWishes = {}, found = WEB) {
    expect(this.begin(wishes)).toEqual([]);
    this.finish({ found });
    if (this.job.state === 'running') this.finish();
    return this.job.work.import!.plan!;
  }

  limit(diskMiB: number) {
    expect(this.ask('ChangeProject', { quota: { diskMiB } })).toEqual(['project.changed']);
  }

  /** Less the image. */
  get usedMiB() {
    return usedBy(this.cluster, 'default').diskMiB - 1;
  }

  get remains() {
    return [this.cluster.instances.size, this.cluster.volumes.size, this.usedMiB];
  }
}

let world: ImportWorld;
beforeEach(() => void (world = new ImportWorld()));

test('a machine becomes a stopped instance with its hardware and identity, and its staged files are purged', () => {
  const { notes } = world.whole();
  expect(world.instance('Web-Server-prod')).toMatchObject({
    ...{ state: 'stopped', job: null, home: world.job.host, identity: { uuid: UUID } },
    spec: { cores: 2, memoryMiB: 512, firmware: 'uefi', tpm: true, diskBus: 'sata', cloudInit: false, image: null },
  });
  expect(world.instance('Web-Server-prod').spec.nics).toEqual([{ network: 'default', mac: MAC, address: null }]);
  expect(world.disks('Web-Server-prod')).toMatchObject([
    { shortName: 'root', sizeMiB: 100, made: true, digest: null },
    { shortName: 'disk1', sizeMiB: 50, made: true, digest: null },
  ]);
  expect(notes).toEqual(['No sound.', 'NIC 1 was on "VM Network", and is now on the network default.']);
  expect(world.purges).toEqual([`${world.job.id}-files`]);
  expect(world.usedMiB).toBe(150);
});

test('wishes take the place of what was found, and bios takes the TPM away', () => {
  world.ask('CreateNetwork', { request: { name: 'lan', kind: 'user' } });
  const plan = world.whole({
    name: 'w',
    pool: 'shared',
    cores: 1,
    firmware: 'bios',
    networks: { 'VM Network': 'lan' },
  });
  expect(plan).toMatchObject({ name: 'w', nics: [{ network: 'lan' }], notes: ['No sound.'] });
  expect(world.instance('w').spec).toMatchObject({ storage: 'shared', cores: 1, firmware: 'bios', tpm: false });
});

test('a second import of one machine is a clone, and another machine loses just the MAC that is taken', () => {
  world.whole();
  expect(world.whole({ name: 'copy' })).toMatchObject({ uuid: null, nics: [{ mac: null }] });
  expect(world.instance('copy').identity).toBeNull();
  const nics = [{ mac: MAC }, { mac: '00:50:56:aa:bb:02' }, { mac: '00:50:56:aa:bb:02' }];
  const other = world.whole({ name: 'other' }, { ...WEB, uuid: UUID.replace('5', '6'), nics });
  expect(other.nics.map(({ mac }) => mac)).toEqual([null, '00:50:56:aa:bb:02', null]);
  expect(other.notes).toContain(`Another NIC has the MAC ${MAC}, so NIC 1 gets a new one.`);
});

test('what can be known is refused before a byte is sent', () => {
  world.create('taken');
  expect(world.begin({ name: 'taken' })).toMatchObject({ code: 'name-taken' });
  expect(world.begin({}, { expected: { ...WEB, name: 'taken' } })).toMatchObject({ code: 'name-taken' });
  expect(world.begin({ pool: 'none' })).toMatchObject({ code: 'not-found', field: 'pool' });
  expect(world.begin({ networks: { '*': 'none' } })).toMatchObject({ code: 'not-found', field: 'networks' });
  expect(world.begin({ networks: { LAN: 'default' } }, { expected: WEB })).toMatchObject({
    detail: 'networks: it has no NIC on "LAN". Its networks are: VM Network',
  });
  expect(world.begin({}, {}, 1_000_000)).toMatchObject({ code: 'no-room' });
  world.limit(140);
  expect(world.begin({}, {}, 200)).toMatchObject({ code: 'quota-exceeded' });
  expect(world.begin({}, { expected: WEB })).toMatchObject({ code: 'quota-exceeded' });
  expect(world.cluster.jobs.size).toBe(0);
});

test('staged files count against the quota, until the disks take their place', () => {
  world.limit(151);
  world.begin();
  expect(world.usedMiB).toBe(120);
  expect(world.begin({ name: 'second' })).toMatchObject({ code: 'quota-exceeded' });
  world.finish({ found: WEB });
  expect([world.job.state, world.usedMiB]).toEqual(['running', 150]);
});

test('staged files hold room in their pool', () => {
  world.ask('ChangePool', { pool: 'shared', changes: { overcommit: 1 } });
  expect(world.begin({ name: 'a', pool: 'shared' }, {}, 600)).toEqual([]);
  expect(world.begin({ name: 'b', pool: 'shared' }, {}, 600)).toMatchObject({ code: 'no-room' });
});

test.each<[string, Partial<FoundMachine>, RegExp]>([
  ['more disk than the quota', { disks: [{ label: 'd', sizeMiB: 500 }] }, /may have 400 MiB/],
  ['more disk than the pool', { disks: [{ label: 'd', sizeMiB: 1_000_000 }] }, /the pool local has/],
  ['more cores than allowed', { cores: 5000 }, /maxCores/],
  ['too many disks', { disks: Array(10).fill({ label: 'd', sizeMiB: 1 }) }, /at most 8 extra/],
  ['a multicast MAC', { nics: [{ mac: '01:00:5e:00:00:01' }] }, /not a unicast/],
  ['no name', { name: '仮想' }, /^name: is needed/],
])('a host that finds %s fails the job, which leaves nothing', (_what, found, reason) => {
  world.limit(400);
  world.begin();
  world.finish({ found: { ...WEB, ...found } });
  expect(world.job).toMatchObject({ state: 'failed', reason: expect.stringMatching(reason) });
  expect(world.remains).toEqual([0, 0, 0]);
  expect(world.purges).toEqual([`${world.job.id}-files`]);
});

test('a host cannot end an import that has found nothing, nor find twice', () => {
  world.begin();
  world.finish();
  expect(world.job.state).toBe('failed');
  world.begin();
  world.finish({ found: WEB });
  expect(world.finish({ found: { ...WEB, name: 'again' } })).toEqual([]);
  expect([world.job.state, world.cluster.instances.size]).toEqual(['running', 1]);
});

test('of two that one heartbeat tells of, the second is checked against the first', () => {
  world.begin({ host: 'h1' });
  world.begin({ host: 'h1' }, { files: [{ name: 'other.ova', sizeBytes: 1 }] });
  const jobs = world.cluster.jobs.running.map(({ id }) => ({ job: id, error: null, digests: [], found: WEB }));
  for (let beats = 0; beats < 2; beats++)
    world.must({ type: 'ReportHost', host: 'h1', profile: world.host('h1').profile!, runs: [], purged: [], jobs });
  expect(world.cluster.instances.size).toBe(1);
  expect(world.job.reason).toMatch(/already has an instance named/);
});

test.each(['a failure', 'a cancel'])('%s in the conversion takes the instance and its disks, with no trash', (what) => {
  world.begin();
  world.finish({ found: WEB });
  const disks = world.disks('Web-Server-prod').map(({ disk }) => disk);
  if (what === 'a cancel') world.ask('CancelJob', { job: world.job.id });
  world.finish({ error: 'cut short' });
  expect([...world.remains, world.trash.length]).toEqual([0, 0, 0, 0]);
  expect(world.purges.toSorted()).toEqual([...disks, `${world.job.id}-files`].toSorted());
});

test('a repeat finds its upload, with any new wishes, and changed files begin anew in the same room', () => {
  world.limit(130);
  world.begin();
  const first = world.job.id;
  world.begin({ cores: 3 });
  expect(world.job).toMatchObject({ id: first, work: { import: { wishes: { cores: 3 } } } });
  expect(world.begin({}, { fingerprint: 'two' })).toEqual(['host.purging']);
  expect(world.job.id).not.toBe(first);
  expect(world.cluster.jobs.get(first)?.state).toBe('cancelled');
  expect(world.purges).toEqual([`${first}-files`]);
  expect(world.usedMiB).toBe(120);
});

test('an upload outlasts the fencing of its host, and can be cancelled meanwhile', () => {
  world.begin({ host: 'h1' });
  world.silence('h1');
  world.must({ type: 'FenceHost', host: 'h1' });
  expect(world.job.state).toBe('running');
  world.ask('CancelJob', { job: world.job.id });
  expect([world.job.state, world.usedMiB, ...world.host('h1').purge]).toEqual([
    'cancelled',
    0,
    `${world.job.id}-files`,
  ]);
});

test('without a fingerprint or checksums, no upload is gone on with', () => {
  world.begin({}, { fingerprint: undefined });
  world.begin({}, { fingerprint: undefined });
  expect(world.cluster.jobs.size).toBe(2);
});

test('a pretence gives the plan and makes nothing, and a volume is made of one disk alone', () => {
  expect(world.whole({ pretend: true })).toMatchObject({ name: 'Web-Server-prod', uuid: UUID });
  expect([world.job.state, ...world.remains]).toEqual(['done', 0, 0, 0]);
  world.whole({ volume: true });
  expect(world.job.reason).toBe('the files hold 2 disks, and a volume is one');
  world.whole({ volume: true, name: 'data' }, { ...WEB, disks: WEB.disks.slice(1) });
  expect(world.volume('data')).toMatchObject({ sizeMiB: 50, keep: true, made: true, instance: null });
});

test('a bridge that a project has not been given is not for its members, by wish or by name', () => {
  world.ask('CreateNetwork', { request: { name: 'wire', kind: 'bridge', bridge: 'vmbr0' } });
  const command = {
    type: 'BeginImport',
    project: 'default',
    files: [],
    wishes: { networks: { '*': 'wire' } },
  } as const;
  expect(checkRole(world.cluster, 'member', command)).toMatchObject({ refusal: { code: 'not-found' } });
  const onBridge = { ...WEB, uuid: undefined, nics: [{ network: 'vmbr0' }, { network: 'vmbr0', vlan: 7 }] };
  expect(world.whole({ name: 'a' }, onBridge).nics.map(({ network }) => network)).toEqual(['default', 'default']);
  world.ask('ChangeNetwork', { network: 'wire', changes: { projects: ['default'] } });
  expect(world.whole({ name: 'b' }, onBridge).nics.map(({ network }) => network)).toEqual(['wire', 'default']);
});

test.each([
  ['Windows 10 x64', 'Windows-10-x64'],
  ['debian-12.4_généric', 'debian-12.4-generic'],
  ['../..', undefined],
  [`${'a'.repeat(62)}-b`, 'a'.repeat(62)],
])('the name of "%s" is %s', (given, name) => expect(nameFrom(given)).toBe(name));
