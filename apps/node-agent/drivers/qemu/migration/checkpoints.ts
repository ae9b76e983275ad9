// Sends the checkpoints of the disks that a migration copies, in its stream. Those of a shared disk stay in its file.
//
// QEMU names the target's node, and a target that has no such node drops the bitmaps and takes the guest all the same.
// What travels is a copy of each: QEMU would never again store a bitmap that it has begun to send, even after a failure.
import { BLOCK_BYTES } from '#libs/control';
import { nodeOfCopy } from '../../../storage';
import { type Bitmap, bitmapsOn, copyingBitmap, dropBitmaps, soundAmong } from '../../../storage/backups';
import { diskDevices, type Qmp, unlessRefused } from '../disks/block-graph';
import type { Monitor } from '../monitor';

const PREFIX = 'sent.';

/** QEMU sends bitmaps in the final pause, and plans for a byte for each of their bits. Those that would draw it out stay. */
const MAX_BITS = 4 << 20;
const PAUSE_SECONDS = 0.1;

const qmpOf = (monitor: Monitor): Qmp => ({ qmp: (execute, args) => monitor.call(execute, args) });

async function mapBitmaps(guest: Qmp, names: readonly string[], maxBytesPerSecond: number): Promise<boolean> {
  const [actions, mapping]: [object[], object[]] = [[], []];
  let bitsLeft = Math.min(MAX_BITS, maxBytesPerSecond * PAUSE_SECONDS);
  for (const [disk, { node, bytes }] of await diskDevices(guest)) {
    const sound = names.includes(disk) ? soundAmong(await bitmapsOn(guest, node)) : [];
    const bits = (sound.length * bytes) / BLOCK_BYTES;
    if (sound.length === 0 || bits > bitsLeft) continue;
    bitsLeft -= bits;
    // One that is not sound would fail the migration, though it is not to be sent.
    await dropBitmaps(guest, node);
    actions.push(...sound.flatMap((name) => copyingBitmap({ node, name }, { node, name: PREFIX + name }, {})));
    const bitmaps = sound.map((name) => ({ name: PREFIX + name, alias: name, transform: { persistent: true } }));
    mapping.push({ 'node-name': node, alias: nodeOfCopy(disk), bitmaps });
  }
  if (mapping.length === 0) return false;
  await guest.qmp('transaction', { actions });
  await guest.qmp('migrate-set-parameters', { 'block-bitmap-mapping': mapping });
  return true;
}

/** Says whether the stream is to carry any. `names` are the disks that are copied. */
export const offerCheckpoints = async (
  monitor: Monitor,
  names: readonly string[],
  maxBytesPerSecond: number,
): Promise<boolean> => (await mapBitmaps(qmpOf(monitor), names, maxBytesPerSecond).catch(unlessRefused)) ?? false;

const copiesOn = (guest: Qmp, node: string): Promise<Bitmap[]> =>
  bitmapsOn(guest, node, (name) => name.startsWith(PREFIX));

export async function bitsOffered(monitor: Monitor): Promise<number> {
  const guest = qmpOf(monitor);
  let bits = 0;
  for (const { node, bytes } of (await diskDevices(guest)).values())
    bits += ((await copiesOn(guest, node)).length * bytes) / BLOCK_BYTES;
  return bits;
}

/** Says whether all copies are gone. QEMU has them in use for a moment after its stream has ended. */
export async function withdrawCheckpoints(monitor: Monitor): Promise<boolean> {
  const guest = qmpOf(monitor);
  for (const { node } of (await diskDevices(guest)).values()) {
    for (const { name } of await copiesOn(guest, node)) {
      if (!(await guest.qmp('block-dirty-bitmap-remove', { node, name }).catch(unlessRefused))) return false;
    }
  }
  return true;
}
