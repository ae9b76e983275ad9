import { existsSync } from 'node:fs';
import { copyFile } from 'node:fs/promises';
import { Failure } from '#libs/runtime';
import { makeOnce } from './drafts';

const CODE = '/usr/share/OVMF/OVMF_CODE_4M.fd';
const BLANK_VARIABLES = '/usr/share/OVMF/OVMF_VARS_4M.fd';

export const hasUefi = (): boolean => [CODE, BLANK_VARIABLES].every((path) => existsSync(path));

/**
 * Gives QEMU's arguments for UEFI, with its variables in a file that is made if need be. That file needs no copying in
 * a migration: flash travels with the guest's memory, and the target writes all of it out as the guest goes on.
 */
export async function prepareUefi(variables: string): Promise<string[]> {
  if (!hasUefi()) throw new Failure('This host has no UEFI firmware. Run "drover setup", or install the package ovmf.');
  await makeOnce(variables, (draft) => copyFile(BLANK_VARIABLES, draft));
  return [
    ['-blockdev', JSON.stringify({ driver: 'file', 'node-name': 'uefi-code', filename: CODE, 'read-only': true })],
    ['-blockdev', JSON.stringify({ driver: 'file', 'node-name': 'uefi-variables', filename: variables })],
    ['-machine', 'pflash0=uefi-code,pflash1=uefi-variables'],
  ].flat();
}
