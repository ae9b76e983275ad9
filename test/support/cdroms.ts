import { eventually } from './eventually';
import { type AnyCluster, bootOf, sh } from './guests';

/** What the file `label` holds on the disc in a drive of `tiny`, or `none`. */
const readLabel = (drive: number): string =>
  `mount -r -t iso9660 /dev/sr${drive} /mnt 2>/dev/null && { cat /mnt/label; umount /mnt; } || echo none`;

export const discIn = (cluster: AnyCluster, ref: string, drive = 0) => sh(cluster, ref, readLabel(drive));

/** Reboots from inside, and waits until the guest is back. */
export async function reboot(cluster: AnyCluster, ref: string, before = ':'): Promise<void> {
  const boot = await bootOf(cluster, ref);
  await sh(cluster, ref, `sync; (sleep 0.2; ${before}; reboot -f) >/dev/null 2>&1 &`);
  await eventually(async () => expect(await bootOf(cluster, ref)).not.toBe(boot), 180_000);
}
