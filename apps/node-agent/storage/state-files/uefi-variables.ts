// A guest's UEFI variables, as a raw file. Boot entries are among them, so an installed system may not boot without them.
import type { PassFile } from '#libs/jail';
import { Failure, hasUefi, SECURE_BOOT_FILES, UEFI_FILES } from '#libs/runtime';
import { files, isOnSharedStorage } from '../../system/files';
import { writingOf } from '../opening';
import { SECURE_FLASH_ARGUMENTS } from '../secure-boot';
import { makeOnce } from '../temp-files';
import { StateFile } from './state-file';

export const VARIABLES_NODE = 'uefi-variables';

function requireFirmware(): void {
  if (!hasUefi()) throw new Failure('This host has no UEFI firmware. Run "drover setup", or install the package ovmf.');
}

export class UefiVariables extends StateFile {
  protected readonly title = 'UEFI variables';

  /** Makes the file if it is not there: from the qcow2 file that `fetchSource` gives, or else blank. */
  async ensure(fetchSource: () => Promise<string | null>): Promise<void> {
    requireFirmware();
    await makeOnce(this.path, async (temp) => {
      const source = await fetchSource();
      await (source === null ? files.copyFrom(temp, UEFI_FILES.blankVariables) : this.convert(source, temp));
    });
  }

  /**
   * Attaches the firmware. The file needs no copying in a migration: flash travels with the guest's memory, and the
   * target writes all of it out as the guest goes on.
   */
  qemuArguments(pass: PassFile, secureBoot: boolean): string[] {
    const filename = secureBoot ? SECURE_BOOT_FILES.code : UEFI_FILES.code;
    const code = { driver: 'file', 'node-name': 'uefi-code', filename, 'read-only': true };
    const variables = {
      driver: 'file',
      'node-name': VARIABLES_NODE,
      filename: pass(this.path, 'write'),
      ...this.writing,
    };
    const flash = [code, variables].flatMap((node) => ['-blockdev', JSON.stringify(node)]);
    return [
      ...flash,
      ...(secureBoot ? SECURE_FLASH_ARGUMENTS : []),
      '-machine',
      `pflash0=uefi-code,pflash1=${VARIABLES_NODE}`,
    ];
  }

  get writing(): object {
    return writingOf(isOnSharedStorage(this.path));
  }

  /** The firmware finds its variables by their size, and boots nothing with others. */
  protected async check({ length }: Buffer): Promise<void> {
    requireFirmware();
    const own = (await files.stat(UEFI_FILES.blankVariables))?.bytes;
    if (length !== own)
      throw new Failure(`Its UEFI variables have ${length} bytes, and this host's firmware takes ${own}.`);
  }
}
