// The checkpoints on a qcow2 layer that a QEMU has open.
import { z } from 'zod';
import { BLOCK_BYTES } from '#libs/control';
import type { LiveGuest } from '../live-guest';
import { isCheckpointTag } from './checkpoint-tags';

type Qmp = Pick<LiveGuest, 'qmp'>;

/** One that is sound has seen every write since it was made. After a crash, none is. */
export type Bitmap = Readonly<{ name: string; isSound: boolean }>;

export type BitmapAt = Readonly<{ node: string; name: string }>;

const bitmapSchema = z.object({
  name: z.string().default(''),
  recording: z.boolean(),
  inconsistent: z.boolean().default(false),
});

const nodesSchema = z.array(z.object({ 'node-name': z.string(), 'dirty-bitmaps': z.array(bitmapSchema).default([]) }));

export const soundAmong = (bitmaps: readonly Bitmap[]): string[] =>
  bitmaps.flatMap(({ name, isSound }) => (isSound ? name : []));

const queryNodes = async (qmp: Qmp['qmp']): Promise<z.infer<typeof nodesSchema>> =>
  nodesSchema.parse(await qmp('query-named-block-nodes', { flat: true }));

export const hasAnyCheckpoint = async ({ qmp }: Qmp): Promise<boolean> =>
  (await queryNodes(qmp)).some((node) => node['dirty-bitmaps'].some(({ name }) => isCheckpointTag(name)));

export async function bitmapsOn({ qmp }: Qmp, node: string, isWanted = isCheckpointTag): Promise<Bitmap[]> {
  const nodes = await queryNodes(qmp);
  return (nodes.find((each) => each['node-name'] === node)?.['dirty-bitmaps'] ?? [])
    .filter(({ name }) => isWanted(name))
    .map(({ name, recording, inconsistent }) => ({ name, isSound: recording && !inconsistent }));
}

/** An action of a `transaction`. */
export const addingBitmap = (at: BitmapAt, how: Readonly<{ persistent?: true; disabled?: true }>): object => ({
  type: 'block-dirty-bitmap-add',
  data: { ...at, granularity: BLOCK_BYTES, ...how },
});

/** Actions that must be in one `transaction`, since a copy that was made and not filled would hide writes. */
export const copyingBitmap = (from: BitmapAt, to: BitmapAt, how: Parameters<typeof addingBitmap>[1]): object[] => [
  addingBitmap(to, how),
  { type: 'block-dirty-bitmap-merge', data: { node: to.node, target: to.name, bitmaps: [from] } },
];

/** The actions that give `to` the checkpoints of `from`. The two must read the same as those run. */
export async function carryingBitmaps(guest: Qmp, from: string, to: string): Promise<object[]> {
  return soundAmong(await bitmapsOn(guest, from)).flatMap((name) =>
    copyingBitmap({ node: from, name }, { node: to, name }, { persistent: true }),
  );
}

/** Those that are not sound always go: QEMU resizes no file that has one. */
export async function dropBitmaps(guest: Qmp, node: string, isKept = (_name: string) => true): Promise<void> {
  for (const { name, isSound } of await bitmapsOn(guest, node)) {
    if (!isSound || !isKept(name)) await guest.qmp('block-dirty-bitmap-remove', { node, name });
  }
}
