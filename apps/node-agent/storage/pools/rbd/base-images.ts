// The images that root disks are clones of. A project has its own, since its key is good for its namespace alone.
//
// A base is whole once it has a snapshot that is named for Ceph's id of it. Whoever makes the image fills it, and others
// wait for as long as somebody has it open. Then they fill it themselves. That is safe even if the first is only slow,
// as all write the same bytes.
import { basename } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Progress } from '#libs/control';
import type { Jail } from '#libs/jail';
import { bytesMovedBy } from '../../../system/process';
import { DiskInUse } from '../../locks';
import { imgArgumentsOf } from '../../opening';
import { withProgress } from '../../progress';
import { diskArgument, virtualBytesOf } from '../../qemu-img';
import { ERRNO, hasErrno, unlessAbsent } from './ceph-client';
import type { QemuAccess } from './qemu-access';
import type { Namespace, RbdImage } from './rbd-image';

export const DIGEST_NOTE = 'drover.digest';

/** No disk's id has a dot, and no other name has three parts that begin so. */
const PREFIX = 'base.image.';
const POLL_MS = 500;
/** An import that nobody has had open for this long is taken over. */
const IDLE_MS = 3000;

export type Base = Readonly<{ image: RbdImage; tag: string }>;

type Import = Readonly<{ file: string; location: string; signal: AbortSignal | undefined }>;

const tagOf = (id: string): string => `whole.${id}`;

export class BaseImages {
  constructor(
    private readonly access: QemuAccess,
    private readonly jail: Jail,
  ) {}

  /** `file` is the cached image, which is named for its digest. Progress shows on `location`. */
  async ensure(namespace: Namespace, job: Import): Promise<Base> {
    const name = basename(job.file, '.qcow2');
    const image = namespace.image(PREFIX + name);
    for (;;) {
      const tag = (await this.wholeTagOf(image)) ?? (await this.make(image, name.replace('-', ':'), job));
      if (tag !== undefined) return { image, tag };
    }
  }

  /** A host that was about to clone one finds it gone, and imports it again. */
  async removeUnused(namespace: Namespace, names: readonly string[]): Promise<void> {
    for (const image of names.filter((name) => name.startsWith(PREFIX)).map((name) => namespace.image(name))) {
      if (await image.hasClones()) continue;
      await image.remove().catch((error: unknown) => {
        if (!(error instanceof DiskInUse)) throw error;
      });
    }
  }

  private async wholeTagOf(image: RbdImage): Promise<string | undefined> {
    const [info, tags] = await Promise.all([unlessAbsent(image.info()), unlessAbsent(image.tags())]);
    return tags?.find((tag) => info && tag === tagOf(info.id));
  }

  /** Gives nothing if it has to be looked at again. */
  private async make(image: RbdImage, digest: string, job: Import): Promise<string | undefined> {
    const bytes = await virtualBytesOf(job.file);
    try {
      await image.createBare(bytes);
    } catch (error) {
      if (!hasErrno(error, ERRNO.exists)) throw error;
      const tag = await this.awaitOther(image, job);
      if (tag !== undefined) return tag;
    }
    const info = await unlessAbsent(image.info());
    if (!info) {
      // Its making was cut short.
      await image.remove();
      return undefined;
    }
    await Promise.all([image.allowTakeOver(), image.setNote(DIGEST_NOTE, digest)]);
    await this.fill(image, job);
    await image.takeSnapshot(tagOf(info.id));
    return undefined;
  }

  private async awaitOther(image: RbdImage, { location, signal }: Import): Promise<string | undefined> {
    let doneBytes = 0;
    const wait = async (): Promise<string | undefined> => {
      for (let openAt = performance.now(); performance.now() - openAt < IDLE_MS;) {
        await sleep(POLL_MS, undefined, { signal });
        const tag = await this.wholeTagOf(image);
        if (tag !== undefined) return tag;
        if ((await image.watchers()).length === 0) continue;
        doneBytes = (await unlessAbsent(image.usedBytes())) ?? 0;
        openAt = performance.now();
      }
      return undefined;
    };
    const look = (): Progress => ({ doing: 'waiting for its image in Ceph', doneBytes, totalBytes: null });
    return withProgress([location], look, wait());
  }

  private async fill(image: RbdImage, { file, location, signal }: Import): Promise<void> {
    const jailed = this.jail.newCommand();
    const source = diskArgument(jailed.file(file, 'read'));
    const target = imgArgumentsOf(await this.access.open(image, 'base', jailed.file));
    const args = ['convert', '-q', '-n', '-W', '--target-is-zero', '-t', 'writeback', source, ...target];
    let pid: number | undefined;
    const onSpawn = (spawned: number | undefined): void => void (pid = spawned);
    const look = (): Progress => ({
      doing: 'copying its image to Ceph',
      doneBytes: bytesMovedBy(pid),
      totalBytes: null,
    });
    await withProgress(
      [location],
      look,
      jailed.run('qemu-img', args, { network: true, timeoutMs: 0, signal, onSpawn }),
    );
  }
}
