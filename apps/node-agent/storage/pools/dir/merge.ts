// Merges the layers of a disk that no guest has open. An upper layer is written into its parent, which nothing else
// sees. Until the manifest drops the upper one it hides all that was written, so a merge may be cut short anywhere.
import { files } from '../../../system/files';
import { copyFile, Meter } from '../../copy-file';
import { qemuImg } from '../../qemu-img';
import { tempPathOf } from '../../temp-files';
import { LayerBitmaps } from './layer-bitmaps';
import type { Layers, Stack } from './layers';
import { isTooDeep, type Merge, mergesOf, parentOf, without } from './manifest';

/** The lowest merge that touches nothing of a clone's, among those that `allows` lets through. */
export async function nextMerge(
  { folder }: Layers,
  { manifest }: Stack,
  allows: (merge: Merge) => boolean = () => true,
): Promise<Merge | undefined> {
  for (const merge of mergesOf(manifest).filter(allows)) {
    if ((await folder.isOwn(merge.upper)) && (await folder.isOwn(merge.lower))) return merge;
  }
  return undefined;
}

export async function mergeAtRest(layers: Layers, stack: Stack, { upper, lower }: Merge): Promise<Stack> {
  const bitmapsOf = (layer: string): LayerBitmaps => new LayerBitmaps(stack.pathOf(layer), layers.home.jail);
  await bitmapsOf(lower).dropAll();
  await qemuImg(
    layers.home.jail,
    async (pass) => {
      const backing = { ...(await layers.nodeOf(lower, stack.pathOf(lower), 'lower', 'write', pass)), backing: null };
      const both = { ...(await layers.nodeOf(upper, stack.pathOf(upper), 'upper', 'write', pass)), backing };
      // With -d the upper layer is left as it is.
      return ['commit', '-q', '-d', `json:${JSON.stringify(both)}`];
    },
    undefined,
    layers.plain,
  );
  if (upper === stack.manifest.top) await bitmapsOf(lower).copyFrom(bitmapsOf(upper));
  await files.sync(stack.pathOf(lower));
  return layers.change(stack, without(stack.manifest, upper));
}

/** Replaces this disk's link to a layer with a copy. */
async function unshare(layers: Layers, layer: string): Promise<void> {
  if (await layers.folder.isOwn(layer)) return;
  const path = layers.folder.pathOf(layer);
  const temp = tempPathOf(path);
  try {
    await copyFile(path, temp, new Meter([layers.plain]));
    await files.rename(temp, path);
    await files.sync(layers.folder.path);
  } finally {
    await files.remove(temp);
  }
}

export async function tidyAtRest(layers: Layers, from: Stack): Promise<void> {
  let stack = from;
  if (isTooDeep(stack.manifest)) {
    // A root holds most of the data, so it stays shared.
    const aboveRoot = ({ lower }: Merge): boolean => parentOf(stack.manifest, lower) !== null;
    for (let merge; (merge = mergesOf(stack.manifest).find(aboveRoot));) {
      for (const layer of [merge.lower, merge.upper]) await unshare(layers, layer);
      stack = await mergeAtRest(layers, stack, merge);
    }
  }
  for (let merge; (merge = await nextMerge(layers, stack));) stack = await mergeAtRest(layers, stack, merge);
}
