// Plays a random history of a guest. Each backup in it must equal the disks at its instant, as stock restic reads it.
import { join } from 'node:path';
import { Random } from '../../libs/simulator/world/random';
import type { TestCluster } from '../support/cluster';
import { ModelGuest, uploadImages } from './history-guest.testing';
import { STEPS, write } from './history-steps.testing';
import { FolderStore } from './history-store.testing';
import { type Setting, World } from './history-world.testing';

/** `DROVER_SEEDS=7,8` plays those instead. */
export const seedsOr = (...seeds: number[]): number[] => process.env.DROVER_SEEDS?.split(',').map(Number) ?? seeds;

/** The cluster needs two hosts. */
export async function prepare({ api, dir, scratch }: TestCluster, pools: readonly string[]): Promise<Setting> {
  await uploadImages(api);
  const stores = await Promise.all(['near', 'far'].map((name) => FolderStore.create(api, name, join(scratch, name))));
  return { api, dir, stores, pools };
}

/** Every kind of step comes once before any comes again. */
function* dealSteps(random: Random): Generator<string, never> {
  for (;;) {
    const deck = Object.keys(STEPS);
    while (deck.length > 0) yield deck.splice(random.between(0, deck.length - 1), 1)[0];
  }
}

async function playSteps(world: World, count: number): Promise<void> {
  const { random, setting } = world;
  const steps = dealSteps(random);
  for (const store of setting.stores) await world.backUp(store);
  for (let step = 1; step <= count; step++) {
    const name = steps.next().value;
    if (random.chance(world.state === 'running' ? 0.8 : 0.4)) await write(world);
    world.tell(`${step}. ${name} (it is ${world.state})`);
    await STEPS[name](world);
    if (random.chance(0.3)) await write(world);
    if (random.chance(0.6)) await world.backUp(random.pick(setting.stores));
  }
  for (const store of setting.stores) await world.backUp(store);
}

/** The guest begins in the first of the pools. A failure tells the seed, and all that had happened. */
export async function playHistory(setting: Setting, seed: number, steps: number): Promise<World['tally']> {
  const { api, stores, pools } = setting;
  const story: string[] = [];
  const guest = await ModelGuest.create(api, `${pools[0]}${seed}`, { storage: pools[0] });
  const world = new World(setting, new Random(seed), guest, (line) => story.push(line));
  try {
    await playSteps(world, steps);
    world.tell('every backup is read again, now that others have been pruned');
    for (const backup of world.backups) await backup.store.expectToHold(backup, backup.contents);
    await Promise.all(stores.map((store) => store.expectSound()));
    expect((await api.post('/v1/admin/verify')).findings).toEqual([]);
    return world.tally;
  } catch (error) {
    throw new Error(`DROVER_SEEDS=${seed} plays this again:\n${story.join('\n')}`, { cause: error });
  } finally {
    for (const store of stores) await store.hurry();
    await api.send('POST', `${world.guest.path}/stop`, { force: true });
    await api.get(`${world.guest.path}?wait=stopped`);
  }
}
