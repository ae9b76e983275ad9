// Takes guests from the installed QEMU to another release and back, as upgrading hosts one at a time does.
// DROVER_OTHER_QEMU names the folder that has that release's qemu-system-x86_64 and qemu-img.
import { delimiter } from 'node:path';
import { ensureTinyImage } from '#apps/launcher/setup';
import type { RunSpec } from '#libs/control';
import { VERSION_1_MACHINE } from '#libs/domain';
import { diskOf, imageAt, runOf, TestHosts } from '../hosts.testing';
import { bootSectorImage, Move, type Placed, suspend } from './moves.testing';

const { DROVER_OTHER_QEMU, PATH } = process.env;
const PATHS = { installed: PATH, other: [DROVER_OTHER_QEMU, PATH].join(delimiter) };

const BOOT_AND_FILE = 'sync; echo 3 >/proc/sys/vm/drop_caches; cat /proc/sys/kernel/random/boot_id; md5sum /kept';

const hardware = {
  version: 2,
  machine: VERSION_1_MACHINE,
  cpu: 'Westmere-v1',
  display: 'vga',
  devices: {
    ...{ agent: '00:01.0', 'disk:root': '00:02.0', 'nic:0': '00:04.0' },
    ...{ seed: '00:19.0', rng: '00:1a.0', display: '00:1b.0' },
  },
} as const;

const hosts = new TestHosts();

afterEach(() => void (process.env.PATH = PATH));
afterAll(() => hosts.remove());

async function boot(id: string, spec: Partial<RunSpec> & Pick<RunSpec, 'image'>): Promise<Placed> {
  const run = runOf({ ...spec, disks: [diskOf(id, { image: spec.image, storage: 'shared' })] });
  const host = await hosts.add();
  await host.boot(run);
  return { host, run };
}

async function resume(guest: Placed): Promise<Placed> {
  const run = await suspend(guest);
  await guest.host.boot(run);
  return { host: guest.host, run };
}

const migrate = async (guest: Placed): Promise<Placed> => Move.whole(guest, await hosts.add());

async function migrateWithDisks(guest: Placed): Promise<Placed> {
  const disks = guest.run.spec.disks.map((disk) => ({ ...disk, storage: 'local' as const }));
  return Move.whole(guest, await hosts.add(), disks);
}

const versionOf = ({ host, run }: Placed): Promise<unknown> => host.driver.monitor(run.run, 'query-version', {});

async function goThereAndBack(start: Placed, look?: (guest: Placed) => Promise<string>): Promise<void> {
  const before = await look?.(start);
  let guest = start;
  for (const move of [migrate, resume, migrateWithDisks]) {
    for (const path of [PATHS.other, PATHS.installed]) {
      const left = await versionOf(guest);
      process.env.PATH = path;
      guest = await move(guest);
      expect(await versionOf(guest)).not.toEqual(left);
      expect(await look?.(guest)).toBe(before);
    }
  }
  guest.host.steer(guest.run, { want: 'gone' });
}

(DROVER_OTHER_QEMU ? describe : describe.skip)('between two releases of QEMU', () => {
  test('Linux migrates and resumes with its boot, its files and its page', async () => {
    const image = imageAt(await ensureTinyImage(() => undefined));
    const forwards = [{ protocol: 'tcp', guestPort: 80, hostPort: null }] as const;
    const guest = await boot('linux', { image, hardware, forwards });
    await guest.host.sh(guest.run, 'head -c 300000 /dev/urandom >/kept');
    await guest.host.sh(guest.run, 'until netstat -ltn | grep -q :80; do sleep 0.2; done');

    await goThereAndBack(guest, async ({ host, run }) => {
      const [forward] = (await host.reaches(run, 'running')).forwards;
      const page = await fetch(`http://127.0.0.1:${forward!.hostPort}`);
      return (await page.text()) + (await host.sh(run, BOOT_AND_FILE));
    });
  });

  test.each([
    ['version-1', {}],
    ['uefi', { hardware, firmware: 'uefi', memoryMiB: 128 }],
  ] as const)('a %s machine migrates and resumes', async (id, spec) => {
    await goThereAndBack(await boot(id, { image: await bootSectorImage(hosts.root), ...spec }));
  });
});
