// A disk that a move is filling.
//
// The image has the disk's name from the start, since a rename in Ceph is neither atomic nor quick. What makes it a draft
// is an empty image beside it, `ID.draft`, which is made first and removed last. To publish or to discard is to lock that
// marker, with that word as the lock's id. Only one can, and the lock outlives its process.
import type { Readable } from 'node:stream';
import { z } from 'zod';
import { Failure } from '#libs/runtime';
import { awaitNoClients, DiskInUse } from '../../locks';
import type { Opening, Pass } from '../../opening';
import type { Disk, Draft } from '../pool';
import { ERRNO, hasErrno, unlessAbsent } from './ceph-client';
import type { QemuAccess } from './qemu-access';
import type { RbdImage } from './rbd-image';

type Verdict = 'publish' | 'discard';

const locksSchema = z.array(z.object({ id: z.string() }));

const markerNameOf = (id: string): string => `${id}.draft`;

const ignoreInUse = (error: unknown): void => {
  if (!(error instanceof DiskInUse)) throw error;
};

export class RbdDraft implements Draft {
  private readonly marker: RbdImage;

  /** `imageOf` gives the image of a disk that is in any `rbd` pool. */
  constructor(
    private readonly image: RbdImage,
    private readonly access: QemuAccess,
    private readonly imageOf: (disk: Disk) => RbdImage | undefined,
  ) {
    this.marker = image.namespace.image(markerNameOf(image.name));
  }

  /** Whether the disk exists, given the names in its namespace. */
  async isPublished(names: readonly string[]): Promise<boolean> {
    if (!names.includes(this.image.name)) return false;
    if (!names.includes(this.marker.name)) return true;
    const verdict = await this.verdict();
    // The marker is going. If the draft was discarded, the image has gone before it.
    if (verdict === 'no marker') return (await this.image.namespace.list()).includes(this.image.name);
    if (verdict === 'publish') await this.marker.remove().catch(ignoreInUse);
    return verdict === 'publish';
  }

  async create(source: Disk, signal: AbortSignal): Promise<'full'> {
    const { image, marker } = this;
    const [facts, snapshots] = [await source.describe(), await source.snapshots()];
    if (!facts) throw new Failure(`Its disk is missing: ${source.location}`);
    const original = this.imageOf(source);
    if (!original && snapshots.length > 0)
      throw new Failure('A disk with snapshots cannot move to another kind of pool. Delete them first.');
    await image.namespace.ensure();
    const names = await image.namespace.list();
    if (await this.isPublished(names)) throw new Failure(`There is a disk at ${image.spec} already.`);
    // Ceph still counts a program that died with the last agent as a client.
    if (names.includes(image.name)) await awaitNoClients({ clients: () => image.watchers() }, signal);
    for (const each of [image, marker]) if (names.includes(each.name)) await each.remove();

    await marker.rbd(['create', '--size=0', '--image-feature=layering', marker.spec]);
    await image.create(facts.bytes);
    if (!original || snapshots.length === 0) return 'full';
    for (const [index, { tag }] of snapshots.entries())
      await this.copySnapshot(original, snapshots[index - 1]?.tag, tag, facts.bytes, signal);
    // The rest is copied as into a blank disk.
    await image.resize(0, { long: { location: image.spec, doing: 'copying snapshots', bytes: facts.bytes }, signal });
    await image.resize(facts.bytes);
    return 'full';
  }

  open(node: string, _image: string | null, pass: Pass): Promise<Opening> {
    return this.access.open(this.image, node, pass);
  }

  /** A guest is stopped meanwhile, so the marker is left for whoever next looks at the disk. */
  async publish(): Promise<void> {
    if (await this.decide('publish')) return;
    if (!(await this.isPublished(await this.image.namespace.list())))
      throw new Failure(`The copy at ${this.image.spec} has been discarded.`);
  }

  async discard(): Promise<void> {
    await this.decide('discard');
    // A marker that was removed just as it was locked takes the lock too, so it is read again by its name.
    if ((await this.verdict()) !== 'discard') return;
    // While a QEMU has it open, it is left for the purge.
    await this.image
      .remove()
      .then(() => this.marker.remove())
      .catch(ignoreInUse);
  }

  /** Says whether this call was the one to decide. */
  private async decide(verdict: Verdict): Promise<boolean> {
    try {
      await this.marker.rbd(['lock', 'add', this.marker.spec, verdict]);
      return true;
    } catch (error) {
      if (hasErrno(error, ERRNO.absent, ERRNO.busy, ERRNO.exists)) return false;
      throw error;
    }
  }

  private async verdict(): Promise<Verdict | 'undecided' | 'no marker'> {
    const locks = await unlessAbsent(
      this.image.namespace.ceph.json(locksSchema, 'rbd', ['lock', 'ls', this.marker.spec]),
    );
    if (!locks) return 'no marker';
    return (['publish', 'discard'] as const).find((verdict) => locks[0]?.id === verdict) ?? 'undecided';
  }

  /** Through a pipe, since the two pools may have different users, or be in different clusters. */
  private async copySnapshot(
    original: RbdImage,
    from: string | undefined,
    tag: string,
    bytes: number,
    stopped: AbortSignal,
  ): Promise<void> {
    const failed = new AbortController();
    const signal = AbortSignal.any([stopped, failed.signal]);
    const long = { location: this.image.spec, doing: 'copying snapshots', bytes };
    const since = from === undefined ? [] : [`--from-snap=${from}`];
    let importing: Promise<string> | undefined;
    const pipeTo = (input: Readable): void => {
      importing = this.image.rbd(['import-diff', '-', this.image.spec], { long, signal, input });
      importing.catch((error: unknown) => {
        failed.abort(error);
        input.destroy();
      });
    };
    try {
      await original.rbd(['export-diff', ...since, `${original.spec}@${tag}`, '-'], { long, signal, pipeTo });
    } finally {
      // It ends with its input, and then no longer has the draft open.
      await importing?.catch(() => undefined);
    }
    await importing;
  }
}
