import type { ImportPlanView } from '#libs/contract';
import { mebibytes } from './phrases';

/** What an import makes, as the rows of a sheet. A row that has no lines does not apply. */
export function importFactsOf({ pool, uuid, hardware, nics, disks }: ImportPlanView): [string, string[]][] {
  const sizes = disks.map(
    ({ name, sizeMiB, from }) => `${hardware ? `${name}: ` : ''}${mebibytes(sizeMiB)}, from ${from}`,
  );
  if (!hardware)
    return [
      ['Size', sizes],
      ['Pool', [pool]],
    ];
  const { os, cores, memoryMiB, firmware, secureBoot, tpm, diskBus, nicModel } = hardware;
  return [
    ['System', [os]],
    ['Size', [`${cores} ${cores === 1 ? 'core' : 'cores'}, ${mebibytes(memoryMiB)}`]],
    ['Firmware', [[firmware, secureBoot ? 'Secure Boot' : [], tpm ? 'TPM' : []].flat().join(', ')]],
    ['UUID', [uuid ?? 'a new one']],
    ['Disks', sizes],
    ['Disk bus', [diskBus]],
    ['Pool', [pool]],
    ['NICs', nics.map(({ network, mac }) => `${nicModel} on ${network}, ${mac ?? 'with a new MAC'}`)],
  ];
}
