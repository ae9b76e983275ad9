import type { Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { pack, type Pack } from 'tar-stream';
import { originOf, requestOf } from '#libs/domain';
import { messageOf } from '#libs/runtime';
import type { Capture, CapturedDisk } from '../images/captures';
import { encodeManifest, entryOf, type ListedBlob, MANIFEST_ENTRY, STATE_ENTRIES } from './manifest';

/** The manifest holds the user data, and the disks whatever the guest keeps. */
const MODE = 0o600;

const listed = ({ content: { digest, sizeBytes } }: CapturedDisk): ListedBlob => ({ digest, sizeBytes });

async function fill(archive: Pack, capture: Capture): Promise<void> {
  const { instance, disks, variables, tpm } = capture;
  const manifest = {
    request: requestOf(instance),
    origin: originOf(instance),
    disks: disks.map((disk) => ({ name: disk.name, ...listed(disk) })),
    variables: variables && listed(variables),
    tpm: tpm && listed(tpm),
  };
  archive.entry({ name: MANIFEST_ENTRY, mode: MODE }, encodeManifest(manifest));
  const add = (name: string, { file, content }: CapturedDisk): Promise<void> =>
    pipeline(file.createReadStream({ start: 0 }), archive.entry({ name, mode: MODE, size: content.sizeBytes }));
  for (const disk of disks) await add(entryOf(disk), disk);
  for (const [key, entry] of STATE_ENTRIES) if (capture[key]) await add(entry, capture[key]);
  archive.finalize();
}

/** If it fails, `to` is destroyed, so that the reader cannot take a part for the whole. */
export async function packExport(capture: Capture, to: Writable): Promise<void> {
  const archive = pack();
  fill(archive, capture).catch((error: unknown) => archive.destroy(new Error(messageOf(error))));
  await pipeline(archive, to);
}
