import type { RunSpec } from '#libs/control';

/** How often Windows tries a lock before it tells the host that it is waiting. */
const SPINLOCK_TRIES = 0x1fff;

/** What follows the model in `-cpu`. */
export const hypervOptions = ({ hardware }: RunSpec): string =>
  (hardware?.hyperv ?? []).map((name) => `,hv-${name}=${name === 'spinlocks' ? SPINLOCK_TRIES : 'on'}`).join('');
