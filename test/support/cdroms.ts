import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { TestCluster } from './cluster';
import { eventually } from './eventually';
import { type AnyCluster, bootOf, sh } from './guests';

/** QEMU answers the first command after a change as an empty drive would. Most systems poll their drives, but `tiny` does not. */
export const mountDisc = (drive: number, at: string): string =>
  `head -c 1 /dev/sr${drive} >/dev/null 2>&1; mkdir -p ${at} && mount -r -t iso9660 /dev/sr${drive} ${at}`;

/** What the file `label` holds on the disc in a drive of `tiny`, or `none`. */
const readLabel = (drive: number): string =>
  `${mountDisc(drive, '/mnt')} 2>/dev/null && { cat /mnt/label; umount /mnt; } || echo none`;

export const discIn = (cluster: AnyCluster, ref: string, drive = 0) => sh(cluster, ref, readLabel(drive));

const EJECT = `#include <fcntl.h>
#include <linux/cdrom.h>
#include <sys/ioctl.h>
int main(int count, char **words) { return ioctl(open(words[1], O_RDONLY | O_NONBLOCK), CDROMEJECT) != 0; }`;

/** The busybox of `tiny` has no `eject`. */
export async function installEject(cluster: TestCluster, ref: string): Promise<void> {
  const program = join(cluster.scratch, 'eject');
  execFileSync('gcc', ['-s', '-x', 'c', '-o', program, '-'], { input: EJECT });
  await sh(cluster, ref, `echo ${readFileSync(program, 'base64')} | base64 -d >/bin/eject; chmod +x /bin/eject; sync`);
}

/** Reboots from inside, and waits until the guest is back. */
export async function reboot(cluster: AnyCluster, ref: string, before = ':'): Promise<void> {
  const boot = await bootOf(cluster, ref);
  await sh(cluster, ref, `sync; (sleep 0.2; ${before}; reboot -f) >/dev/null 2>&1 &`);
  await eventually(async () => expect(await bootOf(cluster, ref)).not.toBe(boot), 180_000);
}
