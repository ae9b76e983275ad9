import { UEFI_FILES } from '#libs/runtime';
import type { Lend } from '../system/jail';

/**
 * QEMU's arguments for UEFI. The file of variables needs no copying in a migration: flash travels with the guest's
 * memory, and the target writes all of it out as the guest goes on.
 */
export function uefiArguments(variables: string, lend: Lend): string[] {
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
