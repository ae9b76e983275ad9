export { MAX_GROUP_NAME_LENGTH } from './check';
export { type Commit, prepareCommit } from './commit';
export { careFor, findGroup, groupOf, type GroupRef } from './find';
export type { Check, DrainCommand } from './flavor';
export { currentOf, type Group, type GroupState, type Plan, type Update } from './group';
export { MAX_LISTED_MEMBERS, planOf } from './plan';
export type { Care, Revision } from './revision';
export { countOf, describeMember, isHealthy, type Member, memberOf, type Roster, rosterOf } from './roster';
export * from './spec';
export {
  hasGivenUpRepairs,
  isConverged,
  isGivenUp,
  isRolledBackUnseen,
  isWell,
  nextWorkOf,
  reasonOf,
} from './standing';
export { nextStepOf } from './step';
