export {
  type HardwareOffer,
  HOST_STATES,
  STRATEGIES,
  type HostState,
  type Labels,
  type Strategy,
} from '#libs/placement';
export * from './audit/auditor';
export * from './audit/compare';
export * from './audit/finding';
export * from './charm/charm';
export * from './charm/hook-names';
export { charmOf, type CharmRef, findCharm } from './charm/manage';
export * from './charm/options';
export * from './charm/url';
export * from './cluster';
export * from './commands';
export * from './decision';
export { lookUp } from './dictionary';
export { isSame } from './differences';
export * from './disk/files';
export * from './entity';
export * from './erasure';
export * from './etag';
export * from './events';
export * from './failover/forecast';
export { Outage } from './failover/obstacles';
export { allRooms } from './failover/relocation';
export * from './fingerprint';
export { type Owner, OWNER_KINDS, type OwnerKind } from './former';
export * from './group';
export { VERSION_1_MACHINE } from './hardware/apply';
export { diskDevice, type Hardware, HOST_CPU, MODEL_PATTERN, nicDevice } from './hardware/hardware';
export * from './hardware/identity';
export { findHost, hostNamed } from './host/find';
export * from './host/host';
export * from './host/register';
export { isBlobFor } from './image/blobs';
export * from './image/image';
export { digestsInUse, findImage, findUsableImage, type ImageRef } from './image/manage';
export { MAX_COUNT } from './instance/create';
export * from './instance/demand';
export { isDownUnasked } from './instance/unhosted';
export { runsIn } from './instance/events';
export { findInstance, type InstanceRef, wrongState } from './instance/find';
export { type Origin, originOf, requestOf } from './instance/import';
export * from './instance/instance';
export { siblingKeyOf } from './instance/instances';
export { isNews } from './instance/observe';
export * from './instance/report';
export * from './instance/preferences';
export * from './instance/spec';
export * from './instance/vacancies';
export { type LabelEdits, MAX_LABELS } from './labels';
export { freeSlotsOn } from './migration/migrate';
export { explainMigration } from './migration/plan';
export * from './network/allow-host';
export { rangeOf } from './network/ipv4';
export { findNetwork } from './network/manage';
export * from './network/network';
export { ownerAt } from './owners';
export * from './public';
export * from './record';
export { endOf, isOlder, type Seen } from './recovery/begin';
export { awaitedHosts, hasSeenLostEvents } from './recovery/roll-call';
export type { Registry } from './registry';
export { matchEndpoints } from './relation/match';
export { findRelation } from './relation/relate';
export { descriptorOf, type Relation, type RelationSettings } from './relation/relation';
export * from './root/clock';
export * from './root/root';
export * from './root/settings';
export { type Constraints, parseConstraints } from './service/constraints';
export { MAX_UNITS_AT_ONCE } from './service/deploy';
export { findService, serviceOf, type ServiceRef } from './service/find';
export { windUpFacts } from './service/manage';
export type { Service } from './service/service';
export * from './service/trouble';
export { BACKGROUND_TYPES, COMPANION_TYPES, type Leads, leadsOf } from './story/causes';
export * from './story/story';
export { beyondMembers, isGivenTo } from './tenancy/privilege';
export { findProject } from './tenancy/projects';
export { admittedKeys, barredKeys } from './tenancy/revocation';
export * from './tenancy/tenancy';
export { type Role, ROLES, type Token } from './tenancy/token';
export { findUser, isInForce } from './tenancy/users';
export * from './text';
export * from './unit/context';
export { unitAwaiting } from './unit/hook';
export { findUnit, type UnitRef } from './unit/manage';
export { exposedPortsOf, insidersOf } from './unit/reach';
export * from './unit/report';
export { hookCountOf } from './unit/series';
export * from './unit/standing';
export { nextUnitStep } from './unit/step';
export { type Trouble, TROUBLE_CODES, unitTroubleOf } from './unit/trouble';
export {
  type Duty,
  type Hook,
  hookNameOf,
  type HookRecord,
  isHeld,
  type Unit,
  UNIT_STATES,
  unitStateOf,
} from './unit/unit';
export * from './usage';
export * from './workflows/adopt-run';
export { type DrainStanding, standingOf, tallyOf } from './workflows/drain';
export { involvedWith, isLostIn } from './workflows/lose-host';
export * from './workflows/report-host';
export * from './instance/lean';
export { upcast } from './upcast';
