// What a guest's TPM keeps while it is off: its seeds, keys and counters. native/tpm-relay.c writes the file, and ends it
// with a checksum, because swtpm takes a file that it cannot read for a new TPM.
import { basename, dirname, join } from 'node:path';
import { crc32 } from 'node:zlib';
import { Failure, orIfAbsent } from '#libs/runtime';
import { files } from '../../system/files';
import { makeOnce, TEMP_SUFFIX } from '../temp-files';
import { StateFile } from './state-file';

const CHECKSUM_BYTES = 4;

const REMEDY = 'Revert it to a snapshot, or restore a backup. A clone of it gets a new, empty TPM';

function isWhole(bytes: Buffer): boolean {
  const length = bytes.length - CHECKSUM_BYTES;
  return length > 0 && crc32(bytes.subarray(0, length)) === bytes.readUInt32LE(length);
}

export class TpmState extends StateFile {
  protected readonly title = 'TPM contents';

  /** Makes the file if it is not there, from the qcow2 file that `withSource` lends. */
  seed(withSource: (use: (source: string) => Promise<void>) => Promise<void>): Promise<void> {
    return makeOnce(this.path, (temp) => withSource((source) => this.convert(source, temp)));
  }

  /** Says whether the file is there. It rejects if the file is damaged, or is missing though the guest has had a TPM. */
  async verify(mustExist: boolean): Promise<boolean> {
    const bytes = await orIfAbsent(undefined, this.read());
    if (!bytes && mustExist) throw new Failure(`The state of its TPM is missing: ${this.path}. ${REMEDY}.`);
    if (bytes && !isWhole(bytes)) throw new Failure(`The state of its TPM is damaged: ${this.path}. ${REMEDY}.`);
    return bytes !== undefined;
  }

  /** Clears away what a run was writing as it was killed. A fenced host's late rename then finds nothing to rename. */
  async removeDrafts(): Promise<void> {
    const folder = dirname(this.path);
    for (const name of await orIfAbsent([], files.list(folder))) {
      if (name.startsWith(`${basename(this.path)}.`) && name.endsWith(TEMP_SUFFIX))
        await files.remove(join(folder, name));
    }
  }

  /** Damage must not keep the disks from being restored. It fails the start, and only while the TPM is on. */
  protected check(): void {}
}
