// Migrations of guests whose disks are in several pools, or have layers.
import {
  bootFrom,
  bootWith,
  copyIn,
  jobOf,
  kill,
  newDisk,
  perform,
  read,
  snapshot,
  write,
} from '../disks/disks.testing';
import { type TestHost, TestHosts } from '../hosts.testing';
import { bootSectorImage, Move, newKey, type Placed } from './moves.testing';

const hosts = new TestHosts();
let here: TestHost;
let there: TestHost;

beforeAll(async () => {
  [here, there] = [await hosts.add(), await hosts.add()];
});
afterAll(() => hosts.remove());

/** Its root disk has a block of its image, one of a snapshot and one of its top. */
async function bootLayered(...more: ReturnType<typeof newDisk>[]): Promise<Placed> {
  const root = newDisk('root', { image: await bootSectorImage(hosts.root, [[0xf4, 0xeb, 0xfd]]) });
  const guest = await bootWith(here, [root, ...more]);
  await write(guest, 'root', 1, 1);
  await snapshot(guest, [root], 's1');
  await write(guest, 'root', 2, 2);
  return guest;
}

test('only the disks with copyOf are copied, on top of their snapshots, and the others are shared', async () => {
  const [a, b] = [newDisk('data-a', { storage: 'shared' }), newDisk('data-b')];
  const guest = await bootLayered(a, b);
  await write(guest, 'data-a', 0, 3);
  await write(guest, 'data-b', 0, 4);
  const [root, key] = [guest.run.spec.disks[0]!, newKey()];
  await here.driver.provide({ offers: [{ key, disks: [root, b], files: [] }] });
  const source = { ...(await here.driver.survey()).offersAt!, key };
  const disks = [copyIn('local', root), { ...a, exists: true }, copyIn('local', b)];
  const moved = await Move.whole(guest, there, disks, source);
  await here.driver.provide({});
  expect(await read(moved, 'root', 3)).toEqual([0xf4, 1, 2]);
  expect([await read(moved, 'data-a', 1), await read(moved, 'data-b', 1)]).toEqual([[3], [4]]);

  await kill(moved);
  await perform(moved, jobOf(moved, 'revert', [{ ...disks[0]!, exists: true }], { tag: 's1' }));
  const reverted = await bootFrom(moved, disks);
  expect(await read(reverted, 'root', 3)).toEqual([0xf4, 1, 0]);
  await kill(reverted);
});

test('a disk whose layers the target has not fetched is copied whole', async () => {
  const moved = await Move.whole(await bootLayered(), there);
  expect(await read(moved, 'root', 4)).toEqual([0xf4, 1, 2, 0]);
  await kill(moved);
});
