import { StorageWorld } from '#libs/domain/features/disks/storage.testing';
import { jobOrdersOf } from './disk-orders';
import { specOf } from './spec';

class TpmWorld extends StorageWorld {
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
