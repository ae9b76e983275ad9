// Release 0.1.0 kept snapshots inside a disk's qcow2 file. This turns them into layers. Two snapshots share a cluster
// when their tables name the same place in the file, so each layer gets only what differs from its parent, and neither
// the data nor the image has to be compared. The old file stays as it is until the manifest replaces it.
import type { Progress } from '#libs/control';
import { files } from '../../../system/files';
import { withProgress } from '../../progress';
import type { Snapshot } from '../pool';
import { LayerBitmaps } from './layer-bitmaps';
import { newLayerName } from './layer-folder';
import type { Layers, Stack } from './layers';
import {
  CLUSTER_BYTES,
  innerSnapshotsOf,
  presentViewOf,
  readTable,
  requirePlainTables,
  tablePlacesOf,
  UNALLOCATED,
  type View,
  ZEROS,
} from './qcow2-tables';
import { Qcow2Writer } from './qcow2-writer';

type Mapped = Readonly<{ bytes: number; places: readonly number[] }>;

const NOTHING: Mapped = { bytes: 0, places: [] };

const mapOf = async (path: string, view: View): Promise<Mapped> => ({
  bytes: view.bytes,
  places: await tablePlacesOf(path, view),
});

/** The tables in which they differ, with only the entries of `upper` that differ. `uncovers` says that it lacks some. */
async function* changes(
  path: string,
  upper: Mapped,
  lower: Mapped,
): AsyncGenerator<{ index: number; entries: Float64Array; uncovers: boolean }> {
  for (let index = 0; index < Math.max(upper.places.length, lower.places.length); index++) {
    const [own = 0, other = 0] = [upper.places[index], lower.places[index]];
    if (own === other) continue;
    const [above, below] = [await readTable(path, own), await readTable(path, other)];
    const uncovers = above.some((entry, at) => entry === UNALLOCATED && below[at] !== UNALLOCATED);
    yield { index, entries: above.map((entry, at) => (entry === below[at] ? UNALLOCATED : entry)), uncovers };
  }
}

/** What a layer would hold, and whether it could lie on `lower` at all: it cannot let the image show through that. */
async function measure(path: string, upper: Mapped, lower: Mapped): Promise<{ bytes: number; fits: boolean }> {
  let [bytes, fits] = [0, lower.bytes <= upper.bytes];
  for await (const { entries, uncovers } of changes(path, upper, lower)) {
    bytes += CLUSTER_BYTES * entries.filter((entry) => entry > ZEROS).length;
    fits &&= !uncovers;
  }
  return { bytes, fits };
}

export async function measureInner(path: string): Promise<Snapshot[]> {
  const snapshots: Snapshot[] = [];
  let before = NOTHING;
  for (const view of await innerSnapshotsOf(path)) {
    const mapped = await mapOf(path, view);
    snapshots.push({ tag: view.tag, bytes: (await measure(path, mapped, before)).bytes });
    before = mapped;
  }
  return snapshots;
}

type Written = Mapped & Readonly<{ name: string; parent: string | null }>;

/** The file does not say what a snapshot was made from. After a revert, that is not the one before it. */
async function closestTo(path: string, upper: Mapped, earlier: readonly Written[]): Promise<Written | undefined> {
  let closest: { lower: Written; bytes: number } | undefined;
  for (const lower of earlier) {
    const { bytes, fits } = await measure(path, upper, lower);
    if (fits && bytes <= (closest?.bytes ?? Infinity)) closest = { lower, bytes };
  }
  return closest?.lower;
}

async function writeLayers(
  layers: Layers,
  views: readonly View[],
  onCopied: (bytes: number) => void,
): Promise<Written[]> {
  const { plain, folder } = layers;
  const written: Written[] = [];
  for (const view of views) {
    const [name, mapped] = [newLayerName(), await mapOf(plain, view)];
    const lower = await closestTo(plain, mapped, written);
    await files.create(folder.pathOf(name));
    const writer = new Qcow2Writer(folder.pathOf(name), view.bytes, plain, onCopied);
    for await (const { index, entries } of changes(plain, mapped, lower ?? NOTHING))
      await writer.addTable(index, entries);
    await writer.finish();
    written.push({ ...mapped, name, parent: lower?.name ?? null });
  }
  return written;
}

export const hasInnerSnapshots = async ({ version, manifest, pathOf }: Stack): Promise<boolean> =>
  version === 0 && (await innerSnapshotsOf(pathOf(manifest.top))).length > 0;

/** No process has the disk open. For a while it takes twice its space. */
export async function convertInner(layers: Layers, stack: Stack, signal?: AbortSignal): Promise<Stack> {
  if (!(await hasInnerSnapshots(stack))) return stack;
  const { plain, folder } = layers;
  await requirePlainTables(plain);
  const inner = await innerSnapshotsOf(plain);
  const views = [...inner, await presentViewOf(plain)];
  let doneBytes = 0;
  const look = (): Progress => ({ doing: 'converting snapshots', doneBytes, totalBytes: null });
  const onCopied = (bytes: number): void => {
    signal?.throwIfAborted();
    doneBytes += bytes;
  };
  try {
    await folder.remove();
    await layers.makeFolder();
    const written = await withProgress([plain], look, writeLayers(layers, views, onCopied));
    const nameAt = (index: number): string => written.at(index)?.name ?? '';
    await layers.readIdle();
    const { jail } = layers.home;
    await new LayerBitmaps(folder.pathOf(nameAt(-1)), jail).copyFrom(new LayerBitmaps(plain, jail));
    return await layers.change(stack, {
      ...stack.manifest,
      top: nameAt(-1),
      layers: written.map(({ name, parent }) => ({ name, parent })),
      snapshots: inner.map(({ tag }, index) => ({ tag, layer: nameAt(index) })),
    });
  } catch (error) {
    if (!(await folder.read())) await folder.remove();
    throw error;
  }
}
