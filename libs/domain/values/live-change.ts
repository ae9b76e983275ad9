// One step by which a host brings a guest that runs closer to what is wanted.
import type { InstanceSpec } from '#libs/instance-fields';
import type { HardwareEdit } from './hardware';

/** A host with this feature takes such steps. */
export const LIVE_FEATURE = 'live-changes';

/** In the order of their turns. Letting go of a NIC or fetching an ISO can take long, so the sizes go ahead. */
export const LIVE_FIELDS = ['cores', 'memoryMiB', 'nics', 'forwards', 'cdroms'] as const;

export type LiveField = (typeof LIVE_FIELDS)[number];

export type LiveValues = Partial<Pick<InstanceSpec, LiveField>>;

/** It lasts until its host reports its outcome, or its run ends. `value` has just `field`. */
export type LiveChange = Readonly<{ attempt: string; field: LiveField; value: LiveValues; hardware: HardwareEdit }>;

/** One that failed has changed nothing, but for cores, which cannot be taken back: `cores` is how many the guest has. */
export type ChangeOutcome = Readonly<{ attempt: string; error: string | null; cores?: number }>;
