// The longer ways of docs/how-to/recover-from-a-store.md and restore-with-restic.md.
import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ensureTinyImage } from '#apps/launcher/setup';
import { UEFI_FILES } from '#libs/runtime';
import { backUp, restore } from '../support/backups';
import { TestCluster } from '../support/cluster';
import { identityOf, Operator, recoveryStep, resticSteps } from '../support/disaster';
import { eventually } from '../support/eventually';
import { RealHost, sh, TINY } from '../support/guests';
import { HAS_S3, startS3 } from '../support/s3';

const NOTE = 'kept through it all';

let operator: Operator;
const clusters: TestCluster[] = [];

beforeEach(() => (operator = new Operator()));
afterEach(async () => {
  await Promise.all(clusters.splice(0).map((cluster) => cluster.remove()));
  operator.remove();
});

function newCluster(hosts: number): TestCluster {
  const cluster = new TestCluster(['--hosts', String(hosts)]);
  clusters.push(cluster);
  return cluster;
}

async function launch(cluster: TestCluster, name: string, request: object = {}): Promise<void> {
  await cluster.api.running(name, { ...TINY, ...request });
  await sh(cluster, name, `echo ${NOTE} >/note`);
}

(HAS_S3 ? test : test.skip)('a scheduled backup in S3 brings back a cluster whose host is gone for good', async () => {
  const [lost, restored, s3] = [await newCluster(0).start(), newCluster(0), await startS3()];
  restored.onRemove(() => s3.stop());
  const { endpoint, accessKeyId, secretAccessKey } = s3.login;
  writeFileSync(
    join(operator.dir, 's3.env'),
    `AWS_ACCESS_KEY_ID=${accessKeyId}\nAWS_SECRET_ACCESS_KEY=${secretAccessKey}`,
  );
  operator.store = `s3://${s3.bucket}/drover --endpoint ${endpoint} --login-file s3.env`;
  const host = await RealHost.join(lost, 'host1');
  const guests = { ha: { ha: true, storage: 'shared' }, pinned: { host: 'host1', autostart: true } };
  const names = Object.keys(guests);
  await Promise.all(Object.entries(guests).map(([name, request]) => launch(lost, name, request)));
  await lost.api.post('/v1/volumes', { name: 'loose', sizeMiB: 8 });
  await operator.run(`drover store create vault --url /srv/backups\n${recoveryStep('Be ready')}`, lost);
  for (const subject of [{ instance: 'ha' }, { instance: 'pinned' }, { volume: 'loose' }])
    await backUp(lost.api, { ...subject, store: 'vault' });
  await lost.api.patch('/v1/stores/vault', { controlPlaneSchedule: '* * * * *' });
  await eventually(
    async () => expect((await lost.api.get('/v1/backups?controlPlane=true&state=done')).items).not.toEqual([]),
    120_000,
  );
  const identities = await Promise.all(names.map((name) => identityOf(lost, name)));
  await host.die();
  await lost.remove();

  const said = await operator.run(recoveryStep('Restore the log'), restored);
  const [, storageId] = /write (\S+) to fencing\/storage-id/.exec(said.replace(/\s+/g, ' '))!;
  mkdirSync(join(restored.dir, 'shared', 'fencing'), { recursive: true });
  writeFileSync(join(restored.dir, 'shared', 'fencing', 'storage-id'), `${storageId}\n`);
  await restored.start();
  await operator.run(recoveryStep('If hosts are gone for good'), restored);
  await RealHost.join(restored, 'host1');
  await eventually(async () => expect((await restored.api.get('/v1/hosts/host1')).fencingFault).toBeNull());
  expect(await operator.run(recoveryStep('Restore the guests'), restored)).toContain('3 restored');
  expect(await Promise.all(names.map((name) => sh(restored, name, 'cat /note')))).toEqual([NOTE, NOTE]);
  expect(await Promise.all(names.map((name) => identityOf(restored, name)))).toEqual(identities);
  await backUp(restored.api, { volume: 'loose', store: 'vault' });
  await operator.run('drover admin verify', restored);
});

test('the store local serves where it was moved to, comes along in a new folder, or else begins again', async () => {
  const lost = await newCluster(1).start();
  await lost.api.post('/v1/stores', { name: 'vault', url: operator.store });
  await launch(lost, 'web-1');
  const backup = await backUp(lost.api, { instance: 'web-1' });
  for (const store of ['local', 'vault']) await backUp(lost.api, { controlPlane: true, store });
  await operator.run(`${recoveryStep('Be ready')}\ndrover store key local >local.key`, lost);
  const saved = join(operator.dir, 'saved');
  cpSync(join(lost.dir, 'backups'), saved, { recursive: true });
  await lost.remove();

  async function recover(script: string, prepare?: (dir: string) => void): Promise<TestCluster> {
    const cluster = newCluster(1);
    await operator.run(script, cluster);
    prepare?.(cluster.dir);
    await (await cluster.start()).api.shows('/v1/cluster', { recovering: false });
    return cluster;
  }

  const moved = await recover('drover admin restore --store saved --key-file local.key');
  await restore(moved.api, backup.id, { inPlace: true });
  await operator.run('drover instance start web-1', moved);
  expect([await sh(moved, 'web-1', 'cat /note'), (await moved.api.get('/v1/stores/local')).url]).toEqual([NOTE, saved]);
  await moved.remove();

  const along = await recover(recoveryStep('Restore the log'), (dir) =>
    cpSync(saved, join(dir, 'backups'), { recursive: true }),
  );
  await restore(along.api, backup.id, { inPlace: true });
  await along.remove();

  const afresh = await recover(recoveryStep('Restore the log'));
  expect(afresh.up.stdout).toContain('It begins again, empty');
  await afresh.api.shows('/v1/backups?store=local', { items: [] });
  await backUp(afresh.api, { controlPlane: true, store: 'local' });
});

/** `tiny`, with a script for the firmware's shell that gives its kernel a boot entry, and then deletes itself. */
async function uefiImage(): Promise<Buffer> {
  const path = (name: string) => join(operator.dir, name);
  // The shell cannot give options to entry 0.
  const script = ['fs0:', 'bcfg boot addp 1 vmlinuz tiny', 'bcfg boot -opt 1 options', 'rm -q startup.nsh', 'reset'];
  writeFileSync(path('startup.nsh'), ['entry.nsh', ''].join('\r\n'));
  writeFileSync(path('entry.nsh'), [...script, ''].join('\r\n'));
  const options = 'initrd=\\initrd console=ttyS0,115200 quiet no_timer_check cryptomgr.notests\0';
  writeFileSync(path('options'), Buffer.from(options, 'utf16le'));
  const run = (program: string, ...args: string[]) => execFileSync(program, args, { cwd: operator.dir });
  run('qemu-img', 'convert', '-O', 'raw', await ensureTinyImage(() => undefined), 'efi.raw');
  // With its own loader, it would boot without any entry.
  run('mdeltree', '-i', 'efi.raw@@32M', '::EFI');
  run('mcopy', '-i', 'efi.raw@@1M', 'startup.nsh', 'entry.nsh', 'options', '::');
  run('qemu-img', 'convert', '-O', 'qcow2', 'efi.raw', 'efi.qcow2');
  return readFileSync(path('efi.qcow2'));
}

test('restic gives a UEFI guest that boots by its own variables, and not without them', async () => {
  const cluster = await newCluster(1).start();
  await cluster.api.post('/v1/stores', { name: 'vault', url: operator.store });
  await cluster.api.ok('PUT', '/v1/images/efi', await uefiImage());
  await cluster.api.running('web-1', { ...TINY, image: 'efi', firmware: 'uefi', memoryMiB: 256 });
  await eventually(() => sh(cluster, 'web-1', `test -d /sys/firmware/efi && echo ${NOTE} >/note`), 240_000);
  await backUp(cluster.api, { instance: 'web-1', store: 'vault' });
  await operator.run(recoveryStep('Be ready'), cluster);
  await cluster.remove();

  const steps = resticSteps('Get the disk', 'Boot it with UEFI');
  await operator.watch(steps, NOTE, 'cat /note');
  const blank = steps.replace(/^restic dump .*uefi.vars$/m, `cp ${UEFI_FILES.blankVariables} uefi.vars`);
  await operator.watch(blank, 'Shell> ');
});
