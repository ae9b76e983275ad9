import type { World } from '../world/world';
import { backupJobsKeepTheirLimits } from './backup-jobs';
import { backupsAreTrue, disksAreFilled, restoresAreTrue } from './backups';
import type { Check } from './check';
import { commandsAreKept } from './commands';
import { groupsConverge } from './convergence';
import { nothingRunsTwice } from './exclusion';
import { guestsFailOver } from './failover';
import { hardwareIsAsLogged } from './hardware';
import { hooksKeepTheirOrder } from './hooks';
import { identitiesHold } from './identity';
import { nothingIsForgotten } from './memory';
import { nothingHangs } from './progress';
import { allFollowsFromTheLog } from './replicas';
import { stepsKeepTheirLimits } from './rolling';
import { servicesLeaveNothing } from './services';
import { troubleStopsNoGuest } from './survival';
import { volumesAreKept } from './volumes';

const CHECKS: readonly ((world: World) => Check)[] = [
  commandsAreKept,
  nothingRunsTwice,
  hardwareIsAsLogged,
  troubleStopsNoGuest,
  nothingHangs,
  guestsFailOver,
  nothingIsForgotten,
  volumesAreKept,
  backupsAreTrue,
  restoresAreTrue,
  disksAreFilled,
  backupJobsKeepTheirLimits,
  identitiesHold,
  stepsKeepTheirLimits,
  groupsConverge,
  hooksKeepTheirOrder,
  servicesLeaveNothing,
  // It replays the whole log, so it is asked only once the others are content.
  allFollowsFromTheLog,
];

/** Holds the cluster to its promises at every step, and says when it has come to rest. */
export class Referee {
  private checks: readonly Check[] = [];

  constructor(private readonly world: World) {
    this.holdTo(CHECKS);
    world.observers.push((observation) => {
      for (const { see } of this.checks) see?.(observation);
    });
  }

  /** These, and no others, from now on. */
  holdTo(checks: typeof CHECKS): void {
    this.checks = checks.map((check) => check(this.world));
  }

  get whatIsUnsettled(): string | undefined {
    return this.checks.reduce((found: string | undefined, check) => found ?? check.whatIsUnsettled?.(), undefined);
  }
}
