import { currentOf } from '../../entities/group/group';
import { bootIndexOf } from '../../values/boot-order';
import { imageNameOf, type InstanceRequest } from '../../values/instance-spec';
import { LIVE_FEATURE } from '../../values/live-change';
import { StorageWorld } from '../disks/storage.testing';
import { isBlobFor } from '../images/blobs';
import { digestsInUse } from '../images/manage';
import { pendingChangesOf } from '../live/pending';
import { requestOf } from './import';

const BLANK = { image: undefined, diskMiB: 20 };

class CdWorld extends StorageWorld {
  constructor() {
    super();
    for (const host of ['h1', 'h2']) {
      const profile = this.host(host).profile!;
      const features = [...profile.features, 'cdroms', LIVE_FEATURE];
      this.must({ type: 'ReportHost', host, profile: { ...profile, features }, runs: [], purged: [] });
    }
    for (const name of ['one', 'two']) this.upload(name);
  }

  upload(name: string, more: object = {}, digest = `sha256:${name}`) {
    const content = { digest, sizeBytes: 1, virtualMiB: 1, format: 'iso' };
    return this.ask('StoreImage', { name, content, replace: true, ...more });
  }

  set = (...cdroms: (string | null)[]) => this.act('Change', 'box', { changes: { cdroms } });

  /** Its host is told of the next step, and takes it. */
  apply() {
    this.report('box', 'running');
    this.report('box', 'running', { changed: { attempt: this.instance('box').run!.change!.attempt, error: null } });
  }

  get discs() {
    return this.instance('box').spec.cdroms.map(imageNameOf);
  }

  get pending() {
    return pendingChangesOf(this.cluster, this.instance('box')).map(({ why }) => why.code);
  }

  /** What its host would report if the guest ejected the disc that is wanted in the first drive. */
  get ejection() {
    return { ejected: [{ drive: 0, ...this.instance('box').spec.cdroms[0]! }] };
  }
}

function running(...cdroms: (string | null)[]): CdWorld {
  const world = new CdWorld();
  world.launch('box', { ...BLANK, cdroms });
  return world;
}

test.each<[Partial<InstanceRequest>, string, RegExp]>([
  [{ image: 'one' }, 'image', /is an ISO, not a disk.*--cdrom/],
  [{ disks: [{ name: 'data', image: 'one' }] }, 'disks[0].image', /is an ISO/],
  [{ cdroms: [null, 'tiny'] }, 'cdroms[1]', /is a disk, not an ISO/],
  [{ image: undefined, cdroms: ['one'] }, 'diskMiB', /blank root disk/],
  [BLANK, 'image', /unless there is a CD/],
  [{ bootOrder: ['cdrom', 'cdrom'] }, 'bootOrder', /twice/],
  [{ cloudInit: false, userData: '#!/bin/sh' }, 'cloudInit', /must be on/],
])('%j is refused', (request, field, detail) => {
  expect(new CdWorld().create('box', request)).toMatchObject({ field, detail: expect.stringMatching(detail) });
});

test.each<[Partial<InstanceRequest>, boolean]>([
  [BLANK, false],
  [{ ...BLANK, userData: '#cloud-config' }, true],
  [{ ...BLANK, cloudInit: true }, true],
  [{}, true],
])('with a CD and %j, whether it has a seed is %s', (request, cloudInit) => {
  const world = new CdWorld();
  world.create('box', { cdroms: [{ image: 'one' }], ...request });
  expect(world.instance('box').spec).toMatchObject({ cloudInit, cdroms: [{ digest: 'sha256:one' }] });
});

test("a group's init lines and a service's user data give a blank root its seed", () => {
  const world = new CdWorld();
  const template = { driver: 'qemu', cdroms: ['one'], diskMiB: 20 };
  const flavor = { plugin: 'vanilla', properties: { init: ['true'] } };
  world.ask('CommitGroup', { group: 'web', spec: { size: 1, template, flavor } });
  expect([...world.cluster.groups.values()].map((group) => currentOf(group).base.cloudInit)).toEqual([true]);
  const charm = { name: 'db', summary: '', description: '', series: [], subordinate: false, endpoints: [] };
  world.ask('StoreCharm', { content: { ...charm, options: {}, digest: 'd', sizeBytes: 1 } });
  world.ask('DeployService', { request: { charm: 'db', template: { ...template, userData: '#!/bin/sh' } } });
  expect(world.instance('db-0').spec.cloudInit).toBe(true);
});

test("another project's ISO can be used only if it is shared, and stays in the drive once it is deleted", () => {
  const world = running(null);
  world.must({ type: 'CreateProject', request: { name: 'lab' } });
  world.upload('theirs', { project: 'lab' });
  expect(world.set('theirs')).toMatchObject({ code: 'not-found', field: 'cdroms[0]' });
  world.ask('ChangeImage', { project: 'lab', image: 'theirs', shared: true });
  world.set('theirs');
  expect(world.ask('DeleteImage', { project: 'lab', image: 'theirs' })).toEqual(['image.deleted']);
  expect(world.set('theirs', 'one')).toEqual(['instance.changed']);
  expect(digestsInUse(world.cluster)).toContain('sha256:theirs');
});

test('a disc is kept, and its host may fetch it, until the guest has let go of it', () => {
  const world = running('one');
  expect(world.ask('DeleteImage', { image: 'one' })).toMatchObject({ code: 'in-use' });
  world.set('two');
  expect(world.ask('DeleteImage', { image: 'one' })).toEqual(['image.deleted']);
  const held = () => [digestsInUse(world.cluster).has('sha256:one'), isBlobFor(world.cluster, 'h1', 'sha256:one')];
  expect([held(), isBlobFor(world.cluster, 'h2', 'sha256:two')]).toEqual([[true, true], false]);
  world.apply();
  expect([held(), world.pending]).toEqual([[false, false], []]);
});

test('discs change while it runs, and the number of drives waits for a boot', () => {
  const world = running('one', 'two');
  world.set('two');
  world.apply();
  expect(world.instance('box').applied?.cdroms?.map(imageNameOf)).toEqual(['two', null]);
  expect(world.pending).toEqual(['change-needs-boot']);
});

test('a disc that the guest ejects is out, and a late report does not take it out once it is put in again', () => {
  const world = running('one', 'two');
  const { ejection } = world;
  expect(world.report('box', 'running', ejection)).toEqual(['instance.changed']);
  expect([world.discs, world.pending]).toEqual([[null, 'two'], []]);
  world.set('one', 'two');
  world.apply();
  expect(world.report('box', 'running', ejection)).toEqual([]);
  expect(world.discs).toEqual(['one', 'two']);
});

test("a disc that is ejected during a migration is taken out of the target's drive afterwards", () => {
  const world = running('one');
  world.act('Migrate', 'box');
  world.report('box', 'running', world.ejection);
  world.finishMigration('box');
  world.report('box', 'running');
  expect(world.instance('box').run).toMatchObject({ host: 'h2', change: { value: { cdroms: [null] } } });
});

test("a snapshot's memory keeps its discs, and brings them back", () => {
  const world = running('one');
  world.ask('TakeSnapshot', { instance: 'box', snapshot: 'then', memory: true });
  world.finish();
  world.set('two');
  world.apply();
  world.ask('DeleteImage', { image: 'one' });
  expect(digestsInUse(world.cluster)).toContain('sha256:one');
  world.halt('box');
  world.ask('RevertSnapshot', { instance: 'box', snapshot: 'then' });
  world.finish();
  expect([world.instance('box').state, world.discs, world.pending]).toEqual(['suspended', ['one'], []]);
});

test('an import gets the ISOs that are still there, and empty drives for the rest', () => {
  const world = running('one', 'two');
  const request = { ...requestOf(world.instance('box')), name: 'copy' };
  world.set(null, 'two');
  world.ask('DeleteImage', { image: 'one' });
  world.ask('ImportInstance', { request, blobs: { root: { digest: 'sha256:root', virtualMiB: 20 } } });
  expect(world.instance('copy').spec).toMatchObject({ cloudInit: false, cdroms: [null, { image: 'two' }] });
});

test('a host whose agent has no CD drives is passed over', () => {
  const world = new CdWorld();
  world.addHost('old', { drivers: ['qemu'] });
  world.create('box', { cdroms: [null] });
  expect(world.place('box', 'old')).toMatchObject({ detail: expect.stringContaining('cdroms') });
});

test('no two devices share a place in the boot order, and only the root among the disks has one', () => {
  const spec = { bootOrder: ['network', 'cdrom', 'disk'] } as const;
  const places = spec.bootOrder.map((kind) => [0, 3].map((index) => bootIndexOf(spec, kind, index)));
  expect(places).toEqual([
    [1, 4],
    [9, 12],
    [13, undefined],
  ]);
});
