import { createReadStream, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { diskOf, patient, runOf, Site } from '../storage.testing';
import { fileNameOf } from './image-cache';

const site = new Site();

const NO_ROOM = { maxMiB: 0, minFreeMiB: 0 };

/** Its image takes a little over 1 MiB in the cache, and once it has ended nothing on the host needs that. */
const sharedRun = (byte: number) => runOf([diskOf({ storage: 'shared', image: site.image(byte) })]);

const namesOf = (...runs: ReturnType<typeof runOf>[]) =>
  runs.map(({ spec }) => fileNameOf(spec.disks[0]!.image!)).sort();

test('a cache over its bound loses the least recently used image, which is fetched again when it is wanted', async () => {
  const { storage, dir, list } = await site.host('a', { cache: { maxMiB: 3, minFreeMiB: 0 } });
  const [first, second, third] = [sharedRun(1), sharedRun(2), sharedRun(3)];
  for (const [age, run] of [first, second, third].entries()) {
    await storage.evict([]);
    await storage.prepare(run, patient);
    utimesSync(join(dir, 'images', namesOf(run)[0]!), age, age);
  }
  expect(list('images')).toHaveLength(3);
  await storage.prepare(first, patient);
  await storage.evict([]);
  expect(list('images')).toEqual(namesOf(first, third));
  await storage.prepare(second, patient);
  expect(list('images')).toHaveLength(3);
});

test('a disk that is short of space loses every image but those of live runs and local disks', async () => {
  const { storage, list } = await site.host('a', { cache: { maxMiB: 1000, minFreeMiB: 2 ** 40 } });
  const [ended, live, stopped] = [sharedRun(1), sharedRun(2), runOf([diskOf({ image: site.image(3) })])];
  for (const run of [ended, live, stopped]) await storage.prepare(run, patient);
  await storage.evict([live]);
  expect(list('images')).toEqual(namesOf(live, stopped));
  await storage.purge(stopped.spec.disks[0]!.id);
  await storage.evict([]);
  expect(list('images')).toEqual([]);
});

test('an image is kept for a start that the eviction was not told of', async () => {
  const [quick, slow] = [sharedRun(1), sharedRun(2)];
  const { storage, list } = await site.host('a', {
    cache: NO_ROOM,
    // The second image is asked for when the first has arrived.
    fetchImage: async (url) => {
      if (url === slow.spec.disks[0]!.image!.url) await storage.evict([]);
      return createReadStream(url);
    },
  });
  await storage.prepare(runOf([...quick.spec.disks, ...slow.spec.disks]), patient);
  expect(list('images')).toEqual(namesOf(quick, slow));

  await Promise.all([storage.evict([]), storage.prepare(quick, patient)]);
  expect(list('images')).toEqual(namesOf(quick));
});
