import { ensureHelper } from '#apps/node-agent';
import { messageOf } from '#libs/runtime';
import type { Say } from '../lifetime';
import { installMissingPrograms, installTestPrograms } from './system-packages';
import { ensureTinyImage } from './tiny-image';

export { ensureTinyImage, installTestPrograms };

/** Makes this machine ready for `drover up`. It says nothing, and takes milliseconds, when that is already so. */
export async function setUp(say: Say): Promise<void> {
  await installMissingPrograms(say);
  await ensureTinyImage(say);
  await ensureHelper('jail').catch((error: unknown) =>
    say(`This machine can run no QEMU guests, as it cannot build their jail: ${messageOf(error)}`),
  );
  await ensureHelper('watchdog').catch((error: unknown) =>
    say(`This machine can take no ha guests, as it cannot build the watchdog: ${messageOf(error)}`),
  );
}
