// The store `local`, which lies in the folder of `drover up`.
import { existsSync } from 'node:fs';
import { isAbsolute, join, resolve } from 'node:path';
import { z } from 'zod';
import type { Platform } from '#libs/bus';
import { LOCAL_STORE } from '#libs/domain';
import { randomKey, readJsonFile, writeJsonFile } from '#libs/runtime';
import { layoutOf } from './layout';
import type { Say } from './lifetime';

const hasRepository = (folder: string): boolean => existsSync(join(folder, 'config'));

/**
 * Once for a folder, so one that an admin has deleted stays away. It follows a folder that has been moved. In a new
 * folder with a restored log, it stays where the log has it if it is still there, and otherwise comes here.
 */
export async function provideStore(platform: Platform, dir: string, stopped: AbortSignal, say: Say): Promise<void> {
  const { store: url, storeRecord } = layoutOf(resolve(dir));
  const before = await readJsonFile(storeRecord, (value) => z.object({ url: z.string() }).parse(value));
  if (before?.url === url) return;
  const [restored] = before ? [] : platform.replica.cluster.stores.named(LOCAL_STORE);
  const missing = restored && isAbsolute(restored.url) && !hasRepository(restored.url) ? restored : undefined;
  const lost = hasRepository(url) ? undefined : (missing?.repository ?? undefined);
  const command = {
    type: 'ProvideStore',
    url,
    formerUrl: (before ?? missing)?.url,
    newKey: randomKey(),
    lost,
  } as const;
  await platform.proposeUntilDecided('backup-worker', [command], stopped);
  if (stopped.aborted) return;
  await writeJsonFile(storeRecord, { url });
  if (missing && lost)
    say(`The store ${LOCAL_STORE} is no longer at ${missing.url}. It begins again, empty, in ${url}.`);
}
