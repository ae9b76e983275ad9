// A guest's UEFI variables: a raw file beside its root disk, with a copy for each snapshot. Boot entries are among them,
// so an installed system may not boot without them.
import { dirname } from 'node:path';
import type { Jail, PassFile } from '#libs/jail';
import { Failure, hasUefi, messageOf, SECURE_BOOT_FILES, UEFI_FILES, unpack } from '#libs/runtime';
import { files, isOnSharedStorage } from '../system/files';
import { writingOf } from './opening';
import { diskArgument, layoutOf, qemuImg } from './qemu-img';
import { SECURE_FLASH_ARGUMENTS } from './secure-boot';
import { exists, makeOnce, tempPathOf } from './temp-files';

export const VARIABLES_NODE = 'uefi-variables';

const MAX_BYTES = 16 << 20;

function requireFirmware(): void {
  if (!hasUefi()) throw new Failure('This host has no UEFI firmware. Run "drover setup", or install the package ovmf.');
}

/** The firmware finds its variables by their size, and boots nothing with others. */
async function requireSize(given: number | undefined): Promise<void> {
  const own = (await files.stat(UEFI_FILES.blankVariables))?.bytes;
  if (given !== own)
    throw new Failure(`Its UEFI variables have ${given} bytes, and this host's firmware takes ${own}.`);
}

function unzip(packed: string): Buffer {
  try {
    return unpack(packed, MAX_BYTES);
  } catch (error) {
    throw new Failure(`The UEFI variables of its backup are damaged: ${messageOf(error)}`);
  }
}

export class UefiVariables {
  constructor(
    readonly path: string,
    private readonly jail: Jail,
  ) {}

  /** Makes the file if it is not there: from the qcow2 file that `fetchSource` gives, or else blank. */
  async ensure(fetchSource: () => Promise<string | null>): Promise<void> {
    requireFirmware();
    await makeOnce(this.path, async (temp) => {
      const source = await fetchSource();
      await (source === null ? files.copyFrom(temp, UEFI_FILES.blankVariables) : this.unpack(source, temp));
    });
  }

  /** Makes the file if it is not there, from a backup's copy, which is in base64 after gzip. */
  async restore(packed: string): Promise<void> {
    requireFirmware();
    await makeOnce(this.path, async (temp) => {
      const bytes = unzip(packed);
      await requireSize(bytes.length);
      await files.create(temp);
      await files.writeAt(temp, 0, bytes);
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

  /** Keeps a copy under the tag, unless `takeDisks` fails. */
  async snapshot(tag: string, takeDisks: () => Promise<void>): Promise<void> {
    try {
      if (await exists(this.path)) await makeOnce(this.copyOf(tag), (temp) => files.copyFrom(temp, this.path));
      await takeDisks();
    } catch (error) {
      await this.forget(tag);
      throw error;
    }
  }

  /** All that can run out of space comes before `revertDisks`. A snapshot that has no variables leaves them alone. */
  async revert(tag: string, revertDisks: () => Promise<void>): Promise<void> {
    if (!(await exists(this.copyOf(tag)))) return revertDisks();
    const temp = tempPathOf(this.path);
    try {
      await files.copyFrom(temp, this.copyOf(tag));
      await files.sync(temp);
      await revertDisks();
      await files.rename(temp, this.path);
    } finally {
      await files.remove(temp);
    }
    await files.sync(dirname(this.path));
  }

  /** Makes the file, unless it is there, from those of another guest: as of its snapshot `tag`, or else as they are. */
  async copyFrom(other: UefiVariables, tag: string | null): Promise<void> {
    const source = tag !== null && (await exists(other.copyOf(tag))) ? other.copyOf(tag) : other.path;
    if (await exists(source)) await makeOnce(this.path, (temp) => files.copyFrom(temp, source));
  }

  async forget(tag: string): Promise<void> {
    await files.remove(this.copyOf(tag));
  }

  private copyOf(tag: string): string {
    return `${this.path}.${tag}`;
  }

  private async unpack(source: string, temp: string): Promise<void> {
    await requireSize((await layoutOf(source))?.virtualBytes);
    const convert = ['convert', '-q', '-O', 'raw'];
    await qemuImg(this.jail, (pass) => [...convert, diskArgument(pass(source, 'read')), pass(temp, 'create')]);
  }
}
