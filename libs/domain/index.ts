export { HOST_STATES, STRATEGIES } from '#libs/placement';
export type { HardwareOffer, HostState, Labels, Strategy } from '#libs/placement';

export { lookUp } from './basics/dictionary';
export { isSame } from './basics/differences';
export * from './basics/entity';
export * from './basics/fingerprint';
export { type LabelEdits, MAX_LABELS } from './basics/labels';
export * from './basics/crash';
export * from './basics/reason';
export * from './basics/refusal';
export type { Registry } from './basics/registry';
export * from './basics/text';

export { RESOURCES } from './values/amounts';
export * from './values/boot-order';
export * from './values/charm-metadata';
export * from './values/charm-options';
export { parseConstraints } from './values/constraints';
export { DISK_PORT_PATTERN, diskPortOf } from './values/disk-ports';
export { type Ejection, isSameDisc } from './values/discs';
export * from './values/hook-report';
export * from './values/instance-spec';
export * from './values/job-kind';
export { machineNeedsOf } from './values/machine-defaults';
export * from './values/run-report';
export { checkZone } from './values/schedule';
export * from './values/snapshot';
export * from './values/stored-file';
export { ENLIGHTENMENTS } from './values/system-hardware';

export {
  type Backup,
  BACKUP_KINDS,
  BACKUP_STATES,
  CONSISTENCIES,
  CONTROL_PLANE,
  isGood,
  isStored,
  type Stored,
  type StoredBackup,
} from './entities/backup/backup';
export type { BackupPlan } from './entities/backup-plan/backup-plan';
export * from './entities/charm/charm';
export * from './entities/charm/url';
export type { Check, DrainCommand } from './entities/group/flavor';
export { currentOf, type Group, type GroupState, type Plan, type Update } from './entities/group/group';
export type { HealthPolicy, Revision } from './entities/group/revision';
export * from './entities/group/spec';
export * from './entities/host/host';
export * from './entities/image/image';
export { appliedSpecOf, heldSpecOf } from './entities/instance/applied';
export { type PendingChange, pendingChangesOf } from './features/live/pending';
export { bootMemoryMiB, MEMORY_SLOTS } from './values/growth';
export { type ChangeOutcome, LIVE_FEATURE, LIVE_FIELDS, type LiveField } from './values/live-change';
export { MAX_NICS, MAX_SUBNETS, type NicPlace, placeNics } from './values/nic-places';
export * from './entities/instance/compact';
export { runsIn } from './entities/instance/events';
export * from './entities/instance/files';
export { diskDevice, type Hardware, hasNicOnRootBus, HOST_CPU, MODEL_PATTERN, nicDevice } from './values/hardware';
export * from './values/identity';
export * from './entities/instance/instance';
export { siblingKeyOf } from './entities/instance/instances';
export * from './entities/instance/preferences';
export {
  awaitsFiles,
  type ImportJob,
  isImport,
  type Job,
  JOB_STATES,
  JOB_SUBJECT_KINDS,
  takesFiles,
} from './entities/job/job';
export { type Pool, POOL_KINDS } from './entities/pool/pool';
export { TRASH_KINDS, type TrashEntry } from './entities/trash/trash';
export { purgeIdsOf, snapshotMemoryId, type Volume, type VolumeDraft } from './entities/volume/volume';
export { reservationOf } from './entities/volume/volumes';
export * from './entities/network/allow-host';
export { rangeOf } from './entities/network/ipv4';
export * from './entities/network/network';
export * from './entities/project/project';
export { descriptorOf, type Relation, type RelationSettings } from './entities/relation/relation';
export * from './entities/root/clock-mark';
export * from './entities/root/root';
export * from './entities/root/settings';
export type { Service } from './entities/service/service';
export { LOCAL_STORE, type Store } from './entities/store/store';
export { type Role, ROLES, type Token } from './entities/token/token';
export * from './entities/unit/unit';
export * from './entities/user/user';

export * from './cluster';

export * from './features/audit/auditor';
export * from './features/audit/compare';
export * from './features/audit/finding';
export { checkpointsOf, diskNameOf, lastBackupOf } from './features/backups/checkpoints';
export { isHeldBy } from './features/backups/claim';
export { coveredBy, uncoveredIn } from './features/backups/coverage';
export { findBackup, findPlan, findStore, usableBackup } from './features/backups/find';
export { nextRunOf } from './features/backups/plans';
export { blockerOf } from './features/backups/queue';
export type { FoundBackup } from './features/backups/record';
export type { BackupContents } from './features/backups/restore-target';
export { controlPlaneDueAt, hasKnownDamage } from './features/backups/store-jobs';
export * from './features/charms/hook-names';
export { charmOf, findCharm } from './features/charms/manage';
export { type DrainProgress, drainProgressOf, drainTallyOf, hasGuestsToMove } from './features/drain/drain';
export { ownershipIn } from './features/disks/manage-volumes';
export { snapshotDueAt } from './features/disks/schedule';
export { staleTagOf } from './features/disks/snapshots';
export { findJob } from './features/jobs/cancel';
export { volumesOfJob } from './features/jobs/end';
export * from './features/jobs/queue';
export { usedBy } from './features/tenancy/quota';
export { expiryOf, sweepsForSpace } from './features/trash/empty';
export { findTrashEntry } from './features/trash/restore';
export { diskHostOf, disksOf, knowsVolumes, rootDiskOf } from './features/volumes/disks';
export { findPool, findVolume } from './features/volumes/find';
export {
  allowanceOf,
  countsSpace,
  faultOf,
  hostsWith,
  isGivenToHost,
  type Space,
  spaceOn,
} from './features/volumes/space';
export { activeDrainOf } from './features/drain/shutdown';
export * from './features/failover/forecast';
export { involvedWith, isLostIn } from './features/failover/lose-host';
export { Outage } from './features/failover/obstacles';
export { prepareCommit } from './features/groups/commit';
export { healthPolicyOf, findGroup, groupOf, type GroupRef } from './features/groups/find';
export { MAX_LISTED_MEMBERS, planOf } from './features/groups/plan';
export * from './features/groups/roster';
export * from './features/groups/status';
export { nextStepOf } from './features/groups/step';
export { findHost, hostNamed } from './features/hosts/find';
export * from './features/hosts/register';
export * from './features/hosts/state';
export { isBlobFor } from './features/images/blobs';
export { digestsInUse, findUsableImage } from './features/images/manage';
export { checkNames, MAX_COUNT } from './features/instances/create';
export { findInstance, type InstanceRef, wrongState } from './features/instances/find';
export { type Origin, originOf, requestOf } from './features/instances/import';
export * from './features/log/clock';
export * from './features/log/erasure';
export * from './features/log/public';
export { freeSlotsOn } from './features/migration/migrate';
export { explainMigration } from './features/migration/plan';
export * from './features/placement/demand';
export * from './features/placement/room-index';
export { VERSION_1_MACHINE } from './features/placement/hardware';
export { endOf, isOlder, type Seen } from './features/recovery/begin';
export { QuotaBudget } from './features/tenancy/quota';
export { hasSeenLostEvents } from './features/recovery/roll-call';
export * from './features/reports/adopt-run';
export { previewImport } from './features/imports/begin';
export * from './values/import';
export { isNews } from './features/reports/observe';
export * from './features/reports/report-host';
export { isDownUnasked } from './features/runs/without-run';
export { MAX_UNITS_AT_ONCE } from './features/services/deploy';
export { findService, type ServiceRef } from './features/services/find';
export { windUpFacts } from './features/services/manage';
export { findRelation } from './features/services/relations';
export * from './features/services/trouble';
export { exposedPortsOf, unitAddressesIn } from './features/services/units/addresses';
export * from './features/services/units/context';
export { unitAwaiting } from './features/services/units/hook';
export { findUnit, type UnitRef } from './features/services/units/manage';
export { hookCountOf } from './features/services/units/series';
export * from './features/services/units/status';
export { nextUnitStep } from './features/services/units/step';
export { type Trouble, TROUBLE_CODES, unitTroubleOf } from './features/services/units/trouble';
export { BACKGROUND_TYPES, COMPANION_TYPES, type BackgroundScope, backgroundScopeOf } from './features/story/causes';
export * from './features/story/story';
export * from './features/story/volume-story';
export { findProject } from './features/tenancy/projects';
export { admittedKeys, barredKeys } from './features/tenancy/revocation';
export { findUser, isInForce } from './features/tenancy/users';
export * from './features/usage/charge';
export * from './features/usage/decimal';
export * from './features/usage/ledger';
export * from './features/usage/owner-finder';
export * from './features/usage/reading';
export * from './features/usage/statement';

export * from './commands/commands';
export { checkRole } from './commands/roles';
