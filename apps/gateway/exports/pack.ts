import type { Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { pack, type Pack } from 'tar-stream';
import { requestOf } from '#libs/domain';
import { messageOf } from '#libs/runtime';
import type { Capture } from '../images/captures';
import { encodeManifest, entryOf, MANIFEST_ENTRY } from './manifest';

/** The manifest holds the user data, and the disks whatever the guest keeps. */
const MODE = 0o600;

async function fill(archive: Pack, { instance, disks }: Capture): Promise<void> {
  const listed = disks.map(({ name, content: { digest, sizeBytes } }) => ({ name, digest, sizeBytes }));
  archive.entry({ name: MANIFEST_ENTRY, mode: MODE }, encodeManifest({ request: requestOf(instance), disks: listed }));
  for (const disk of disks) {
    const entry = archive.entry({ name: entryOf(disk), mode: MODE, size: disk.content.sizeBytes });
    await pipeline(disk.file.createReadStream({ start: 0 }), entry);
  }
  archive.finalize();
}

/** If it fails, `to` is destroyed, so that the reader cannot take a part for the whole. */
export async function packExport(capture: Capture, to: Writable): Promise<void> {
  const archive = pack();
  fill(archive, capture).catch((error: unknown) => archive.destroy(new Error(messageOf(error))));
  await pipeline(archive, to);
}
