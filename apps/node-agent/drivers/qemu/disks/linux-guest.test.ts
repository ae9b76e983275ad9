// What Linux makes of changes to its disks. Each test starts where the last one ended.
import { ensureTinyImage } from '#apps/launcher/setup';
import { imageAt, TestHosts, until } from '../hosts.testing';
import type { Placed } from '../migration/moves.testing';
import { attachJob, bootWith, detachJob, jobOf, moveJob, newDisk, perform } from './disks.testing';

const hosts = new TestHosts();
const [a, b] = [newDisk('data-a'), newDisk('data-b')];
const B = '/dev/disk/by-id/virtio-data-b';
let guest: Placed;

const sh = (script: string): Promise<string> => guest.host.sh(guest.run, script);
const prints = (script: string, text: string) => until(text, async () => (await sh(`${script}; true`)) === `${text}\n`);

beforeAll(async () => {
  const image = imageAt(await ensureTinyImage(() => undefined));
  guest = await bootWith(await hosts.add(), [newDisk('root', { image, sizeMiB: null }), a], { memoryMiB: 96 });
});
afterAll(() => hosts.remove());

test('the first extra disk is vdb, and one that is attached is found by its name, and grows', async () => {
  expect(await sh('readlink /dev/disk/by-id/virtio-data-a')).toBe('../../vdb\n');
  await perform(guest, attachJob(guest, b));
  await prints(`blockdev --getsize64 ${B}`, String(8 << 20));
  await sh(`echo first | dd of=${B} conv=fsync`);
  await perform(guest, jobOf(guest, 'grow', [{ ...b, sizeMiB: 16 }]));
  await prints(`blockdev --getsize64 ${B}`, String(16 << 20));
});

test('a disk that is detached loses its name, and comes back with its data', async () => {
  await perform(guest, detachJob(guest, a));
  await perform(guest, detachJob(guest, b));
  await prints('ls /dev/disk/by-id', 'virtio-root');
  await perform(guest, attachJob(guest, b));
  await prints(`head -n 1 ${B}`, 'first');
});

test('a guest that writes all through the moves of its disks loses nothing', async () => {
  const block = (n: string) => `printf '%511d\\n' ${n}`;
  const writer = `n=0; until [ -e /run/stop ]; do ${block('$n')} | dd of=${B} bs=512 seek=$n oflag=direct || exit; n=$((n+1)); done`;
  await sh(`(${writer}; echo $n >/root/count) >/dev/null 2>&1 </dev/null &`);
  await prints(`head -c 1024 ${B} | tail -c 2`, '1');
  for (const name of ['data-b', 'root']) await perform(guest, moveJob(guest, name, 'shared'));
  await perform(guest, moveJob(guest, 'data-b', 'local'));
  await sh('touch /run/stop; until [ -s /root/count ]; do sleep 0.1; done; sync; echo 3 >/proc/sys/vm/drop_caches');
  const count = Number(await sh('cat /root/count'));
  const written = await sh(`dd if=${B} bs=512 count=${count} iflag=direct | tr -d ' \\0'`);
  expect(written).toBe(Array.from({ length: count }, (_, n) => `${n}\n`).join(''));
});
