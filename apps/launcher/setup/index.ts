import { ensureHelper, needsCompiler } from '#libs/jail';
import { messageOf } from '#libs/runtime';
import type { Say } from '../lifetime';
import { needsJail, needsOf, needsTinyImage, type Purpose } from './needs';
import { installMissingPrograms, installTestPrograms } from './system-packages';
import { ensureGuests, ensureTinyImage, hasGuests } from './tiny-image';

export { ensureGuests, ensureTinyImage, installTestPrograms };

/** Makes this machine ready for a purpose. It says nothing, and takes milliseconds, when that is already so. */
export async function setUp(say: Say, purpose: Purpose = 'up'): Promise<void> {
  const needs = needsOf(purpose, { tinyImage: await hasGuests(), helpers: !needsCompiler() });
  await installMissingPrograms(needs, say);
  if (needsTinyImage(purpose)) await ensureGuests(say);
  if (!needsJail(purpose)) return;
  await ensureHelper('jail').catch((error: unknown) =>
    say(`This machine can run no QEMU guests, as it cannot build their jail: ${messageOf(error)}`),
  );
  if (!needs.runsGuests) return;
  await ensureHelper('watchdog').catch((error: unknown) =>
    say(`This machine can take no ha guests, as it cannot build the watchdog: ${messageOf(error)}`),
  );
}
