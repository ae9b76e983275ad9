// What a layered disk is made of. Its layers are a tree, in which each lies on its parent and a root lies on the image.
// Only the top is written to by a guest. Everything here is pure.
import { z } from 'zod';

/** The layer that was the plain `ID.qcow2`. */
export const BASE = 'base';

/** Beyond this many layers that no snapshot needs, those that clones share are merged too, at the price of a copy. */
export const MAX_SPARE_LAYERS = 16;

const nameSchema = z.string().regex(/^[a-z\d]{1,32}$/);

const fieldsSchema = z.object({
  format: z.literal(1),
  /** The file name of its cached image. Without one it stands alone, whatever image its orders name. */
  image: z
    .string()
    .regex(/^[\w.-]{1,128}$/)
    .nullable(),
  top: nameSchema,
  /** A parent comes before its children. */
  layers: z.array(z.object({ name: nameSchema, parent: nameSchema.nullable() })).max(1024),
  /** Oldest first. */
  snapshots: z.array(z.object({ tag: z.string().regex(/^[\w.-]{1,80}$/), layer: nameSchema })).max(1024),
  /** A running QEMU was told to take these out of its chain, and may have done so. */
  merging: z.array(nameSchema).max(1024).optional(),
});

export type Manifest = Readonly<z.infer<typeof fieldsSchema>>;

function isSound({ top, layers, snapshots }: Manifest): boolean {
  const seen = new Set<string>();
  for (const { name, parent } of layers) {
    if (seen.has(name) || parent === top || (parent !== null && !seen.has(parent))) return false;
    seen.add(name);
  }
  return seen.has(top) && snapshots.every(({ layer }) => layer !== top && seen.has(layer));
}

export const manifestSchema = fieldsSchema.refine(isSound, 'its layers do not fit together');

export const singleLayer = (name: string, image: string | null): Manifest => ({
  format: 1,
  image,
  top: name,
  layers: [{ name, parent: null }],
  snapshots: [],
});

export const parentOf = ({ layers }: Manifest, layer: string): string | null =>
  layers.find(({ name }) => name === layer)?.parent ?? null;

export const layerOf = ({ snapshots }: Manifest, tag: string): string | undefined =>
  snapshots.find((snapshot) => snapshot.tag === tag)?.layer;

/** From `layer` down to a root. */
export function chainOf(manifest: Manifest, layer = manifest.top): string[] {
  const chain: string[] = [];
  for (let next: string | null = layer; next !== null; next = parentOf(manifest, next)) chain.push(next);
  return chain;
}

const isTagged = ({ snapshots }: Manifest, name: string): boolean => snapshots.some(({ layer }) => layer === name);

/** Drops the layers that neither the top nor a snapshot lies on. */
function pruned(manifest: Manifest): Manifest {
  const ends = [manifest.top, ...manifest.snapshots.map(({ layer }) => layer)];
  const needed = new Set(ends.flatMap((end) => chainOf(manifest, end)));
  return { ...manifest, layers: manifest.layers.filter(({ name }) => needed.has(name)) };
}

export const withTop = (manifest: Manifest, name: string, parent: string): Manifest =>
  pruned({ ...manifest, top: name, layers: [...manifest.layers, { name, parent }] });

export const withTag = (manifest: Manifest, tag: string, layer: string): Manifest => ({
  ...manifest,
  snapshots: [...manifest.snapshots, { tag, layer }],
});

export const withoutTag = (manifest: Manifest, tag: string): Manifest =>
  pruned({ ...manifest, snapshots: manifest.snapshots.filter((snapshot) => snapshot.tag !== tag) });

/** The guest never left `top`, so it is no snapshot, and what was put on it is void. */
export const fallenBackTo = (manifest: Manifest, top: string): Manifest =>
  pruned({ ...manifest, top, snapshots: manifest.snapshots.filter(({ layer }) => layer !== top) });

/** What `upper` held is now in its parent, or in its only child. */
export function without(manifest: Manifest, upper: string): Manifest {
  const lower = parentOf(manifest, upper);
  if (lower === null) return manifest;
  const replace = (name: string): string => (name === upper ? lower : name);
  return {
    ...manifest,
    top: replace(manifest.top),
    layers: manifest.layers
      .filter(({ name }) => name !== upper)
      .map(({ name, parent }) => ({ name, parent: parent && replace(parent) })),
    snapshots: manifest.snapshots.map(({ tag, layer }) => ({ tag, layer: replace(layer) })),
  };
}

/** Nothing sees it but through its one child, so the two could be one layer. */
const isSpare = (manifest: Manifest, name: string): boolean =>
  !isTagged(manifest, name) && manifest.layers.filter(({ parent }) => parent === name).length === 1;

export const isTooDeep = (manifest: Manifest): boolean =>
  chainOf(manifest).filter((name) => isSpare(manifest, name)).length > MAX_SPARE_LAYERS;

export type Merge = Readonly<{ upper: string; lower: string }>;

/** The layers that could be written into their parents, lowest first. */
export const mergesOf = (manifest: Manifest): Merge[] =>
  manifest.layers.flatMap(({ name, parent }) =>
    parent !== null && isSpare(manifest, parent) ? { upper: name, lower: parent } : [],
  );

/** The spare layers just below the top, highest first. */
export function spareBelowTop(manifest: Manifest): string[] {
  const frozen = chainOf(manifest).slice(1);
  const end = frozen.findIndex((name) => !isSpare(manifest, name));
  return end === -1 ? frozen : frozen.slice(0, end);
}

/** The layers that each snapshot holds, and that no snapshot before it does. */
export function ownLayersOf(manifest: Manifest): { tag: string; layers: string[] }[] {
  const counted = new Set<string>();
  return manifest.snapshots.map(({ tag, layer }) => {
    const layers = chainOf(manifest, layer).filter((name) => !counted.has(name));
    for (const name of layers) counted.add(name);
    return { tag, layers };
  });
}
