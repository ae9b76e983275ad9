import { BackupWorld } from '#libs/domain/features/backups/backups.testing';
import { jobOrdersOf } from './disk-orders';
import { specOf } from './spec';

class TpmWorld extends BackupWorld {
  constructor() {
    super();
    for (const host of ['h1', 'h2']) {
      const profile = this.host(host).profile!;
      const features = [...profile.features, 'uefi', 'tpm'];
      this.must({ type: 'ReportHost', host, profile: { ...profile, features }, runs: [], purged: [] });
    }
  }

  /** What its host is told of its TPM's state, as it is placed again. */
  toldAtStart(name: string) {
    this.act('Start', name);
    return this.toldWhenPlaced(name);
  }

  toldWhenPlaced(name: string) {
    this.place(name, 'h1');
    const instance = this.instance(name);
    return specOf(this.cluster, instance, instance.run!).tpmState;
  }

  turn(name: string, tpm: boolean) {
    expect(this.ask('ChangeInstance', { instance: name, changes: { tpm } })).toEqual(['instance.changed']);
  }
}

const [NEW, KEPT] = [false, true].map((exists) => ({ image: null, exists }));

test('the state must exist once a guest has executed with a TPM, and not when one is only wanted', () => {
  const world = new TpmWorld();
  world.launch('vault', { firmware: 'uefi' }, 'h1');
  world.turn('vault', true);
  world.halt('vault');
  expect(world.toldAtStart('vault')).toEqual(NEW);
  world.report('vault', 'running');
  world.halt('vault');
  world.turn('vault', false);
  expect(world.toldAtStart('vault')).toBeUndefined();
  world.report('vault', 'running');
  world.halt('vault');
  world.turn('vault', true);
  expect(world.toldAtStart('vault')).toEqual(KEPT);
});

test('an export takes the state, and neither an image nor a clone does', () => {
  const world = new TpmWorld();
  world.launch('vault', { firmware: 'uefi', tpm: true }, 'h1');
  world.halt('vault');
  for (const [asked, tpmState] of [
    [{ rootOnly: false }, KEPT],
    [{ rootOnly: true, partOf: 'the-making-of-an-image' }, undefined],
  ] as const) {
    world.ask('CaptureDisks', { instance: 'vault', ...asked });
    expect(jobOrdersOf(world.cluster, 'h1')).toMatchObject([{ kind: 'capture', tpmState }]);
    world.finish();
  }
  world.ask('CloneInstance', { instance: 'vault', name: 'twin' });
  world.finish();
  expect(world.toldAtStart('twin')).toEqual(NEW);
});

describe.each([
  ['as a new instance', { name: 'copy', host: 'h1' }],
  ['in place', { inPlace: true }],
  ['at once, as a new instance', { name: 'copy', instant: true }],
  ['at once, in place', { inPlace: true, instant: true }],
] as const)('restored %s', (_how, wishes) => {
  test.each([
    ['must exist from the first boot, if the backup has it', true, KEPT],
    ['is new, if the backup is from before the TPM', false, NEW],
  ])('the state %s', (_what, hadTpm, told) => {
    const world = new TpmWorld();
    world.launch('vault', { firmware: 'uefi', tpm: hadTpm }, 'h1');
    world.halt('vault');
    if (!hadTpm) world.turn('vault', true);
    const { id } = world.backUp('vault');
    world.toldAtStart('vault');
    world.report('vault', 'running');
    world.halt('vault');

    const name = 'name' in wishes ? wishes.name : 'vault';
    world.restore(id, wishes);
    if (!('instant' in wishes)) world.finishRestore();
    expect('instant' in wishes ? world.toldWhenPlaced(name) : world.toldAtStart(name)).toEqual(told);
  });
});

test('an imported state is fetched again until the guest has executed with it', () => {
  const world = new TpmWorld();
  const [root, variablesDigest, tpmDigest] = ['a', 'b', 'c'].map((digit) => `sha256:${digit.repeat(64)}`);
  const request = { name: 'vault', firmware: 'uefi', tpm: true, driver: 'sim' };
  const blobs = { root: { digest: root, virtualMiB: 1 } };
  world.ask('ImportInstance', { request, blobs, variablesDigest, tpmDigest });
  expect(world.toldAtStart('vault')).toMatchObject({ image: { digest: tpmDigest } });
  world.report('vault', 'running');
  world.halt('vault');
  expect(world.toldAtStart('vault')).toEqual(KEPT);
});

test('with its TPM off, a guest may not migrate into Ceph, which would leave the state behind', () => {
  const world = new TpmWorld();
  world.must({ type: 'CreatePool', request: { name: 'fast', kind: 'rbd', options: { pool: 'vms' } } });
  for (const host of ['h1', 'h2']) world.reportSpace(host, { local: 1000, shared: 1000, fast: 1000 });
  world.launch('vault', { firmware: 'uefi', tpm: true }, 'h1');
  world.halt('vault');
  world.turn('vault', false);
  world.toldAtStart('vault');
  world.report('vault', 'running');
  expect(world.act('Migrate', 'vault', { host: 'h2', storage: 'fast' })).toMatchObject({
    detail: expect.stringContaining('runs with its TPM off'),
  });
  expect(world.act('Migrate', 'vault', { host: 'h2' })).toContain('instance.migrating');
});
