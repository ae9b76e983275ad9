import { randomUUID } from 'node:crypto';
import { rename, rm, statfs, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { syncPath } from '#libs/runtime';
import { digestOf, hexOf, listFolder, ofKind } from './folder';

const RENEW_MS = 30_000;

/** A lease that has gone unrenewed for this long belongs to a gateway that has died. */
export const LEASE_LIFE_MS = 10 * 60_000;

/** The disk may hold Postgres too, so no upload takes the last of it. */
const RESERVE_BYTES = 256 * 2 ** 20;

/** One piece of work in the folder of blobs. While it lasts, no gateway's sweep takes its drafts or what it has pinned. */
export class Lease {
  readonly path: string;
  private readonly timer: NodeJS.Timeout;

  private constructor(
    private readonly dir: string,
    readonly owner: string,
  ) {
    this.path = join(dir, `${owner}.lease`);
    this.timer = setInterval(() => void this.renew().catch(() => undefined), RENEW_MS).unref();
  }

  /** Others can find it by its `topic`, and pin blobs for it. With the `id` of an earlier one, it has that one's pins. */
  static async take(dir: string, topic: string, id: string = randomUUID()): Promise<Lease> {
    const owner = `${topic}_${id}`;
    await writeFile(join(dir, `${owner}.lease`), '', { mode: 0o600 });
    return new Lease(dir, owner);
  }

  /** Rejects if it has lapsed. A write is stamped by the file server, so the gateways' clocks need not agree. */
  renew(): Promise<void> {
    return writeFile(this.path, '.', { flag: 'r+' });
  }

  draft(): string {
    return join(this.dir, `${this.owner}.${randomUUID()}.draft`);
  }

  async roomBytes(): Promise<number> {
    const { bavail, bsize } = await statfs(this.dir);
    return Math.max(0, bavail * bsize - RESERVE_BYTES);
  }

  /** The owners of the leases on any of these topics, on any gateway. */
  async ownersOf(topics: readonly string[]): Promise<string[]> {
    const owners = ofKind(await listFolder(this.dir), 'lease').map(({ owner }) => owner);
    return owners.filter((owner) => topics.some((topic) => owner.startsWith(`${topic}_`)));
  }

  /** Makes a draft a blob. A sweep is safe only because the pins come first, and an equal blob is replaced. */
  async keep(draft: string, digest: string, owners: readonly string[] = [this.owner]): Promise<void> {
    const hex = hexOf(digest);
    if (hex === undefined) throw new Error(`${digest} is not a digest`);
    await syncPath(draft);
    for (const owner of owners) await this.pin(digest, owner);
    await rename(draft, join(this.dir, hex));
    await syncPath(this.dir);
    await this.renew();
  }

  async keepBytes(bytes: Buffer, digest: string): Promise<void> {
    const draft = this.draft();
    await writeFile(draft, bytes, { mode: 0o600 });
    await this.keep(draft, digest);
  }

  /** No sweep takes the blob from now on, if the log names it at some moment after this. */
  async pin(digest: string, owner = this.owner): Promise<void> {
    const hex = hexOf(digest);
    if (hex !== undefined) await writeFile(join(this.dir, `${owner}.${hex}.pin`), '', { mode: 0o600 });
  }

  async pinned(): Promise<string[]> {
    const pins = ofKind(await listFolder(this.dir), 'pin');
    return pins.filter(({ owner }) => owner === this.owner).map(({ hex }) => digestOf(hex));
  }

  /** Leaves its pins to lapse. */
  abandon(): void {
    clearInterval(this.timer);
  }

  async release(): Promise<void> {
    this.abandon();
    await rm(this.path, { force: true });
    for (const { owner, kind, path } of await listFolder(this.dir)) {
      if (owner === this.owner && kind !== 'doomed') await rm(path, { force: true });
    }
  }
}
