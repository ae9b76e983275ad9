// A small file beside a guest's root disk, with a copy for each snapshot.
import { dirname } from 'node:path';
import type { Jail } from '#libs/jail';
import { Failure, messageOf, pack, unpack } from '#libs/runtime';
import { files } from '../../system/files';
import { diskArgument, layoutOf, qemuImg } from '../qemu-img';
import { exists, makeOnce, tempPathOf } from '../temp-files';

/** OVMF's variables take 528 KiB, and a TPM that is full takes about 260 KiB. */
const MAX_BYTES = 4 << 20;

export abstract class StateFile {
  /** What a message calls them. */
  protected abstract readonly title: string;

  constructor(
    readonly path: string,
    private readonly jail: Jail,
  ) {}

  /** Throws a `Failure` unless a guest can start from these bytes. */
  protected abstract check(bytes: Buffer): Promise<void> | void;

  exists(): Promise<boolean> {
    return exists(this.path);
  }

  /** As a backup's copy travels. */
  async packed(): Promise<string | undefined> {
    return (await this.exists()) ? pack(await this.read()) : undefined;
  }

  /** Makes the file if it is not there, from what `packed` gave. */
  restore(packed: string): Promise<void> {
    return makeOnce(this.path, async (temp) => {
      const bytes = this.unzip(packed);
      await this.check(bytes);
      await files.create(temp);
      await files.writeAt(temp, 0, bytes);
    });
  }

  /** Keeps a copy under the tag, unless there is one. */
  async keepAs(tag: string): Promise<void> {
    if (await this.exists()) await makeOnce(this.copyOf(tag), (temp) => files.copyFrom(temp, this.path));
  }

  /** All that can run out of space comes before `revertRest`. A snapshot that lacks this file leaves it alone. */
  async revert(tag: string, revertRest: () => Promise<void>): Promise<void> {
    if (!(await exists(this.copyOf(tag)))) return revertRest();
    const temp = tempPathOf(this.path);
    try {
      await files.copyFrom(temp, this.copyOf(tag));
      await files.sync(temp);
      await revertRest();
      await files.rename(temp, this.path);
    } finally {
      await files.remove(temp);
    }
    await files.sync(dirname(this.path));
  }

  /** Makes the file, unless it is there, from that of another guest: as of its snapshot `tag`, or else as it is. */
  async copyFrom(other: this, tag: string | null): Promise<void> {
    const source = tag !== null && (await exists(other.copyOf(tag))) ? other.copyOf(tag) : other.path;
    if (await exists(source)) await makeOnce(this.path, (temp) => files.copyFrom(temp, source));
  }

  async forget(tag: string): Promise<void> {
    await files.remove(this.copyOf(tag));
  }

  /** It is opened once, since it may be replaced at any moment. */
  protected read(path = this.path): Promise<Buffer> {
    return files.readAt(path, 0, MAX_BYTES);
  }

  /** Writes to `temp` what the qcow2 file `source` holds. */
  protected async convert(source: string, temp: string): Promise<void> {
    const bytes = (await layoutOf(source))?.virtualBytes ?? 0;
    if (bytes > MAX_BYTES) throw new Failure(`Its ${this.title} have ${bytes} bytes, which is too many.`);
    const convert = ['convert', '-q', '-O', 'raw'];
    await qemuImg(this.jail, (pass) => [...convert, diskArgument(pass(source, 'read')), pass(temp, 'create')]);
    await this.check(await this.read(temp));
  }

  private copyOf(tag: string): string {
    return `${this.path}.${tag}`;
  }

  private unzip(packed: string): Buffer {
    try {
      return unpack(packed, MAX_BYTES);
    } catch (error) {
      throw new Failure(`The ${this.title} of its backup are damaged: ${messageOf(error)}`);
    }
  }
}
