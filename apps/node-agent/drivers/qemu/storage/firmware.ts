import { Failure, hasUefi, UEFI_FILES } from '#libs/runtime';
import { files } from '../files';
import type { Lend } from '../jail';
import { makeOnce } from './drafts';

/**
 * Gives QEMU's arguments for UEFI, with its variables in a file that is made if need be. That file needs no copying in
 * a migration: flash travels with the guest's memory, and the target writes all of it out as the guest goes on.
 */
export async function prepareUefi(variables: string, lend: Lend): Promise<string[]> {
  if (!hasUefi()) throw new Failure('This host has no UEFI firmware. Run "drover setup", or install the package ovmf.');
  await makeOnce(variables, (draft) => files.copyFrom(draft, UEFI_FILES.blankVariables));
  const code = { driver: 'file', 'node-name': 'uefi-code', filename: UEFI_FILES.code, 'read-only': true };
  return [
    ['-blockdev', JSON.stringify(code)],
    [
      '-blockdev',
      JSON.stringify({ driver: 'file', 'node-name': 'uefi-variables', filename: lend(variables, 'write') }),
    ],
    ['-machine', 'pflash0=uefi-code,pflash1=uefi-variables'],
  ].flat();
}
