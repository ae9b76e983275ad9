import {
  type CharmEndpoint,
  ENDPOINT_ROLES,
  MAX_UNITS_AT_ONCE,
  type Option,
  OPTION_TYPES,
  type OptionChanges,
  type ReasonCode,
  SCOPES,
  type Trouble,
  TROUBLE_CODES,
  UNIT_STATES,
  type Workload,
  WORKLOAD_STATES,
} from '#libs/domain';
import { Page, ProjectQuery } from '../shapes/common';
import { Accepts, Has, Needs, type Rule } from '../shapes/field';
import { InstanceTemplate } from '../instances/shapes';
import * as is from '../shapes/rules';
import { AsOf, PageAsOf } from '../history/shapes';

const charmRef = is.text(256);
const scope = is.oneOf(SCOPES);

const setting: Rule = {
  schema: { anyOf: ['string', 'number', 'boolean', 'null'].map((type) => ({ type })) },
  expected: 'text, a number, true, false or null',
  test: (value) => value === null || typeof value !== 'object',
};

const config = is.mapOf(is.text(256), setting, 1000);

export class EndpointView {
  @Has(is.anyText, 'Unique in the charm') readonly name!: string;
  @Has(is.oneOf(ENDPOINT_ROLES), 'Which list it is in') readonly role!: CharmEndpoint['role'];
  @Has(is.anyText, 'What both ends must have') readonly interface!: string;
  @Has(scope, 'With `container`, units see only those beside them') readonly scope!: CharmEndpoint['scope'];
  @Has(is.orNull(is.count), 'Not enforced') readonly limit!: number | null;
  @Has(is.flag, 'Not enforced') readonly optional!: boolean;
}

export class OptionView {
  @Has(is.oneOf(OPTION_TYPES), 'Its type') readonly type!: Option['type'];
  @Has(setting, 'Its value while it is not set') readonly default!: Option['default'];
  @Has(is.anyText, 'What it is for') readonly description!: string;
}

export class CharmView {
  @Has(is.anyText, 'Its URL, such as `local:any/blog-3`') readonly id!: string;
  @Has(is.anyText, 'Its name') readonly name!: string;
  @Has(is.anyText, 'Its project') readonly project!: string;
  @Has(is.count, 'It rises with each upload that differs from the last') readonly revision!: number;
  @Has(is.anyText, 'From its metadata') readonly summary!: string;
  @Has(is.anyText, 'From its metadata') readonly description!: string;
  @Has(is.listOf(is.anyText), 'From its metadata') readonly series!: readonly string[];
  @Has(is.flag, 'Its units run beside those of other services') readonly subordinate!: boolean;
  @Has(is.listOf(is.shaped(EndpointView)), 'In order of name') readonly endpoints!: readonly EndpointView[];
  @Has(is.mapOf(is.anyText, is.shaped(OptionView), 1000), 'By name') readonly options!: Readonly<
    Record<string, OptionView>
  >;
  @Has(is.anyText, 'Of its files, as drover has packed them') readonly digest!: string;
  @Has(is.count, 'The size of those') readonly sizeBytes!: number;
  @Has(is.time, 'When it was uploaded') readonly createdAt!: string;
}

export class CharmList extends Page {
  @Has(is.listOf(is.shaped(CharmView)), 'Oldest to newest') readonly items!: readonly CharmView[];
}

export class DeployRequest {
  @Accepts(is.text(256), "The charm's name by default") readonly name?: string;
  @Needs(charmRef, 'A URL, or a name with or without `-REVISION`') readonly charm!: string;
  @Accepts(is.integer(0, MAX_UNITS_AT_ONCE), '1 by default. A subordinate takes none') readonly units?: number;
  @Accepts(is.constraints, 'Such as `cpu-cores=2 mem=1G`') readonly constraints?: string;
  @Accepts(config, "Settings. Text is read as the option's type") readonly config?: OptionChanges;
  @Accepts(
    is.shaped(InstanceTemplate),
    'The base of its instances. Their image is named for its series, or else `tiny`',
  )
  readonly template?: InstanceTemplate;
  @Accepts(is.ref, 'The instance for its one unit') readonly to?: string;
}

export class ChangeServiceRequest {
  @Accepts(config, 'The settings to change. Null resets one') readonly config?: OptionChanges;
  @Accepts(is.constraints, 'They replace all that it had, for units that are added from now on')
  readonly constraints?: string;
  @Accepts(is.flag, "Whether its units' opened ports can be reached from outside") readonly exposed?: boolean;
}

export class AddUnitsRequest {
  @Accepts(is.integer(1, MAX_UNITS_AT_ONCE), '1 by default') readonly count?: number;
  @Accepts(is.ref, 'The instance for it') readonly to?: string;
}

export class UpgradeRequest {
  @Accepts(charmRef, 'The newest revision of its charm by default') readonly charm?: string;
  @Accepts(is.flag, 'Upgrade units that are in error too') readonly force?: boolean;
}

export class RemovalQuery extends ProjectQuery {
  @Accepts(is.flag, 'Run no more hooks') readonly force?: boolean;
}

export class ResolvedRequest {
  @Accepts(is.flag, 'Run the hook again, rather than skip it') readonly retry?: boolean;
  @Accepts(is.text(256), 'Only if the hook was of this relation: its id, its number or its endpoint')
  readonly relation?: string;
}

export class DebugHooksRequest {
  @Accepts(is.listOf(is.text(256), 100, 1), 'The hooks to hold; `*`, for all, by default')
  readonly hooks?: readonly string[];
  @Accepts(is.ref, 'Renew this session, which otherwise ends after 30 s') readonly session?: string;
  @Accepts(is.flag, 'End that session') readonly end?: boolean;
}

export class AssignRequest {
  @Accepts(is.ref, 'By default the one that it left, if no other unit has been there; else a new one')
  readonly instance?: string;
}

export class WorkloadView {
  @Has(is.oneOf(WORKLOAD_STATES), 'From `status-set`') readonly state!: Workload['state'];
  @Has(is.anyText, 'From `status-set`') readonly message!: string;
}

export class TroubleView {
  @Has(is.oneOf(TROUBLE_CODES), 'Its kind') readonly code!: Trouble['code'];
  @Has(is.anyText, 'What is wrong') readonly detail!: string;
  @Has(is.anyText, 'What to do') readonly advice!: string;
}

export class RunningHookView {
  @Has(is.anyText, 'It names its folder in the guest') readonly id!: string;
  @Has(is.anyText, 'Such as `db-relation-changed`') readonly name!: string;
  @Has(is.flag, 'It waits for the shell of whoever debugs the unit') readonly held!: boolean;
}

export class DebugView {
  @Has(is.anyText, 'Its id') readonly session!: string;
  @Has(is.anyText, 'Whose it is') readonly user!: string;
  @Has(is.listOf(is.anyText), 'The hooks that it holds') readonly hooks!: readonly string[];
}

export class UnitView {
  @Has(is.anyText, 'Random, and never used again') readonly id!: string;
  @Has(is.anyText, 'SERVICE/NUMBER') readonly name!: string;
  @Has(is.anyText, 'Its project') readonly project!: string;
  @Has(is.oneOf(UNIT_STATES), 'How far its hooks have come') readonly state!: (typeof UNIT_STATES)[number];
  @Has(is.orNull(is.anyText), 'What it is doing or waiting for, or what failed. Null if it is up and at rest')
  readonly reason!: string | null;
  @Has(is.orNull(is.reasonCode), 'The code of `reason`') readonly reasonCode!: ReasonCode | null;
  @Has(is.orNull(is.shaped(TroubleView)), 'What it needs an operator for') readonly trouble!: TroubleView | null;
  @Has(is.flag, 'It is on its way out') readonly removing!: boolean;
  @Has(is.orNull(is.anyText), "Its instance's name") readonly instance!: string | null;
  @Has(is.orNull(is.anyText), 'The URL of the charm that it has') readonly charm!: string | null;
  @Has(is.anyText, 'As they were when it was added') readonly constraints!: string;
  @Has(is.orNull(is.anyText), "On a `user` network, its host's") readonly publicAddress!: string | null;
  @Has(is.orNull(is.anyText), 'What related units are told') readonly privateAddress!: string | null;
  @Has(is.listOf(is.anyText), 'Those that it has opened, such as `80/tcp`') readonly ports!: readonly string[];
  @Has(is.listOf(is.anyText), 'Where those can be reached from outside, such as `127.0.0.1:41234/tcp`')
  readonly reachableAt!: readonly string[];
  @Has(is.orNull(is.anyText), "The name of a subordinate's principal") readonly container!: string | null;
  @Has(is.orNull(is.shaped(WorkloadView)), 'What its charm last said') readonly workload!: WorkloadView | null;
  @Has(is.orNull(is.anyText), 'From `application-version-set`') readonly applicationVersion!: string | null;
  @Has(is.orNull(is.shaped(RunningHookView)), 'The hook that is under way') readonly hook!: RunningHookView | null;
  @Has(is.orNull(is.shaped(DebugView)), 'Who debugs it') readonly debug!: DebugView | null;
}

export class UnitList extends Page {
  @Has(is.listOf(is.shaped(UnitView)), 'In order of number') readonly items!: readonly UnitView[];
}

export class HookRecordView {
  @Has(is.anyText, "The hook's name") readonly hook!: string;
  @Has(is.orNull(is.anyText), 'The remote unit that it was about') readonly remote!: string | null;
  @Has(is.time, 'When it ended') readonly at!: string;
  @Has(is.orNull(is.anyText), 'Why it failed') readonly error!: string | null;
  @Has(is.anyText, 'What it printed and logged, read as UTF-8') readonly output!: string;
}

export class UnitLog extends Page {
  @Has(is.listOf(is.shaped(HookRecordView)), 'The last 100 hooks that printed something or failed, oldest to newest')
  readonly items!: readonly HookRecordView[];
}

export class ServiceView extends AsOf {
  @Has(is.anyText, 'Random, and never used again') readonly id!: string;
  @Has(is.anyText, 'Its name') readonly name!: string;
  @Has(is.anyText, 'Its project') readonly project!: string;
  @Has(is.orNull(is.anyText), 'The URL of its charm') readonly charm!: string | null;
  @Has(is.flag, 'Its units run beside those of other services') readonly subordinate!: boolean;
  @Has(config, 'Every option: its setting, else its default, else null') readonly config!: OptionChanges;
  @Has(is.anyText, 'Its own') readonly constraints!: string;
  @Has(is.flag, "Its units' opened ports can be reached from outside") readonly exposed!: boolean;
  @Has(is.shaped(InstanceTemplate), 'The base of its instances, without `userData`')
  readonly template!: InstanceTemplate;
  @Has(is.flag, 'It is on its way out') readonly removing!: boolean;
  @Has(is.flag, 'Every unit is up and at rest, and it has no `trouble`') readonly settled!: boolean;
  @Has(is.orNull(is.shaped(TroubleView)), 'The first thing that it or one of its units needs an operator for')
  readonly trouble!: TroubleView | null;
  @Has(is.listOf(is.shaped(UnitView)), 'In order of number') readonly units!: readonly UnitView[];
  @Has(is.time, 'When it was deployed') readonly createdAt!: string;
}

export class ServiceList extends PageAsOf {
  @Has(is.listOf(is.shaped(ServiceView)), 'Oldest to newest') readonly items!: readonly ServiceView[];
}

export class RelateRequest {
  @Needs(is.listOf(is.text(256), 2, 2), 'Each is SERVICE or SERVICE:ENDPOINT') readonly endpoints!: readonly string[];
}

export class RelationView {
  @Has(is.anyText, 'Random, and never used again') readonly id!: string;
  @Has(is.count, 'What hooks know it by') readonly number!: number;
  @Has(is.anyText, 'Its project') readonly project!: string;
  @Has(is.listOf(is.anyText), 'SERVICE:ENDPOINT; one, for peers') readonly endpoints!: readonly string[];
  @Has(is.anyText, 'What both ends have') readonly interface!: string;
  @Has(scope, 'With `container`, units see only those beside them') readonly scope!: CharmEndpoint['scope'];
  @Has(is.flag, 'It is on its way out') readonly removing!: boolean;
}

export class RelationDetail extends RelationView {
  @Has(is.anyObject, 'By unit, the settings of those that are in it') readonly settings!: Readonly<
    Record<string, Readonly<Record<string, string>>>
  >;
}

export class RelationList extends PageAsOf {
  @Has(is.listOf(is.shaped(RelationView)), 'Oldest to newest') readonly items!: readonly RelationView[];
}

export class HookOutputView {
  @Has(is.anyText, "What to put in the hook's report") readonly digest!: string;
}
