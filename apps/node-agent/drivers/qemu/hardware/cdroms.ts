// CD drives sit on the AHCI controller that is part of the Q35 chipset, for which every installer has a driver.
import type { MediumSpec, RunSpec } from '#libs/control';
import { bootIndexOf } from '#libs/domain';

export const driveIdOf = (index: number): string => `cdrom${index}`;

/** A running QEMU tells by this name which disc a drive holds. A name has at most 31 characters. */
export const mediumNodeOf = (index: number, { digest }: MediumSpec): string => `cd${index}-${digest.slice(-24)}`;

/** The format is stated, so nothing in the file can make QEMU open another. No guest writes it, so it needs no lock. */
export const mediumOptionsOf = (index: number, medium: MediumSpec, filename: string): Record<string, unknown> => ({
  driver: 'raw',
  'node-name': mediumNodeOf(index, medium),
  'read-only': true,
  file: { driver: 'file', filename, locking: 'off' },
});

/** `files` has, for each drive with a disc, the name under which QEMU finds it. */
export function cdromArguments(spec: RunSpec, files: readonly (string | null)[]): string[] {
  return (spec.cdroms ?? []).flatMap((medium, index) => {
    const [file, bootIndex] = [files[index], bootIndexOf(spec, 'cdrom', index)];
    const device = `ide-cd,id=${driveIdOf(index)},bus=ide.${index}${bootIndex ? `,bootindex=${bootIndex}` : ''}`;
    if (!medium || !file) return ['-device', device];
    const blockdev = JSON.stringify(mediumOptionsOf(index, medium, file));
    return ['-blockdev', blockdev, '-device', `${device},drive=${mediumNodeOf(index, medium)}`];
  });
}
