// A host that is shutting down is drained for as long as it says so. No drain or cordon is stored for that, so there is
// nothing to undo when the host is back, and what an operator has asked of it stays as it is.
import { Cluster } from '../../cluster';
import { type Drain, type Host, isShuttingDown } from '../../entities/host/host';
import type { Instance } from '../../entities/instance/instance';
import { isAllShared } from '../volumes/disks';

/** No operator's drain begins at position 0, so `since` tells this one's migrations from theirs. */
export const SHUTDOWN_DRAIN: Drain = { stop: false, since: 0, total: 0, instances: [], done: false };

/** The drain to act on. An operator's waits while the host shuts down, as it would copy disks and stop guests for good. */
export const activeDrainOf = (host: Host): Drain | null => (isShuttingDown(host) ? SHUTDOWN_DRAIN : host.drain);

/** A shutdown copies no disks. It does let a migration, a save or work on the disks finish. */
export const staysThroughShutdown = (cluster: Cluster, instance: Instance): boolean =>
  !isAllShared(cluster, instance) && instance.state !== 'migrating' && instance.state !== 'suspending' && !instance.job;
