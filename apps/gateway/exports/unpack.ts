// An archive's names are only ever compared with those that its manifest implies. Each disk goes to a draft.
//
// An export may have been unpacked and packed again. So its files come in any order, perhaps inside a folder, and among
// others that mean nothing here.
import { buffer } from 'node:stream/consumers';
import type { ImageContent } from '#libs/domain';
import type { Lease } from '../blobs/lease';
import { MAX_DISK_BYTES } from '../images/captures';
import { storeImage } from '../images/store-image';
import { isAppleDouble, type Member, membersOf } from './archive';
import {
  badExport,
  type ListedBlob,
  blobsOf,
  decodeManifest,
  type Manifest,
  MANIFEST_ENTRY,
  MAX_MANIFEST_BYTES,
  notAnExport,
} from './manifest';

/** `contents` has each blob that the manifest lists, by the name of its entry. */
export type Unpacked = Readonly<{ manifest: Manifest; contents: ReadonlyMap<string, ImageContent> }>;

/** More than any instance has. It bounds what can be taken in before the manifest has come. */
const MAX_BLOBS = 16;

const OWN_PATH = /^(.*?\/)??(manifest\.json|(?:uefi-variables|tpm-state)\.qcow2|disks\/[\w-]{1,64}\.qcow2)$/s;

/** Where an export's file lies in the archive, and its name in the export. Any other file has neither. */
function locate(path: string): Readonly<{ folder: string; name: string }> | undefined {
  const [, folder = '', name] = OWN_PATH.exec(path.replace(/^(\.?\/)+/, '')) ?? [];
  return name === undefined || isAppleDouble(path) ? undefined : { folder, name };
}

const unlisted = (path: string): Error =>
  badExport(`holds ${JSON.stringify(path.slice(0, 100))}, which its manifest does not list`);

function listedAs(manifest: Manifest, name: string, sizeBytes: number): ListedBlob {
  const listed = blobsOf(manifest).get(name);
  if (!listed) throw unlisted(name);
  if (sizeBytes !== listed.sizeBytes)
    throw badExport(`${name} has ${sizeBytes} bytes, and its manifest says ${listed.sizeBytes}`);
  return listed;
}

class Unpacking {
  private folder: string | undefined;
  private manifest: Manifest | undefined;
  private readonly contents = new Map<string, ImageContent>();

  constructor(
    private readonly lease: Lease,
    private readonly signal: AbortSignal,
  ) {}

  async take(member: Member): Promise<void> {
    if (member.path.split('/').includes('..')) throw unlisted(member.path);
    const place = locate(member.path);
    if (!place) return;
    const { folder, name } = place;
    if ((this.folder ??= folder) !== folder) throw badExport('holds more than one export. Pack each by itself');
    if (member.kind === 'link') this.link(name, locate(member.linkTo)?.name);
    else if (member.kind === 'other') throw badExport(`${name} is not a plain file`);
    else if (name === MANIFEST_ENTRY) await this.takeManifest(member);
    else await this.takeBlob(name, member);
  }

  finish(): Unpacked {
    const { manifest, contents } = this;
    if (!manifest)
      throw notAnExport(
        this.folder === undefined ? `it is empty, or has no ${MANIFEST_ENTRY}` : `it has no ${MANIFEST_ENTRY}`,
      );
    for (const [name, { digest, sizeBytes }] of contents) {
      if (listedAs(manifest, name, sizeBytes).digest !== digest)
        throw badExport(`${name} fails its checksum, so it is damaged or another file`);
    }
    const missing = [...blobsOf(manifest).keys()].find((name) => !contents.has(name));
    if (missing !== undefined) throw badExport(`is cut short: it lacks ${missing}`);
    return { manifest, contents };
  }

  /** tar stores a file that it is given twice as a link to itself. */
  private link(name: string, target: string | undefined): void {
    if (target === name) return;
    const content = this.contents.get(target ?? '');
    if (!content) throw badExport(`${name} is not a plain file`);
    this.checkNew(name);
    this.contents.set(name, content);
  }

  /** `tar -u` puts an edited manifest after the old one, and the last one counts. */
  private async takeManifest({ sizeBytes, read }: Extract<Member, { kind: 'file' }>): Promise<void> {
    if (sizeBytes > MAX_MANIFEST_BYTES) throw badExport(`its manifest is over ${MAX_MANIFEST_BYTES} bytes`);
    this.manifest = decodeManifest(await buffer(read()));
  }

  private async takeBlob(name: string, { sizeBytes, read }: Extract<Member, { kind: 'file' }>): Promise<void> {
    this.checkNew(name);
    const checksum = this.manifest && listedAs(this.manifest, name, sizeBytes).digest;
    const expected = { format: 'qcow2', checksum, announcedBytes: sizeBytes, maxBytes: MAX_DISK_BYTES } as const;
    const arrival = { chunks: read(), field: 'body', part: name, signal: this.signal };
    this.contents.set(name, await storeImage(this.lease, { ...arrival, ...expected }));
  }

  private checkNew(name: string): void {
    if (this.contents.has(name)) throw badExport(`holds ${name} twice`);
    if (this.contents.size === MAX_BLOBS) throw badExport('holds more disks than an instance can have');
  }
}

/** Checks an export, and keeps its disks as blobs of the lease. */
export async function unpackExport(
  lease: Lease,
  chunks: AsyncIterable<Buffer>,
  signal: AbortSignal,
): Promise<Unpacked> {
  const unpacking = new Unpacking(lease, signal);
  for await (const member of membersOf(lease, chunks, signal)) await unpacking.take(member);
  return unpacking.finish();
}
