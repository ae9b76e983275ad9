import {
  FLAVOR_PLUGINS,
  type FlavorSpec,
  type Labels,
  MAX_GROUP_SIZE,
  MAX_LISTED_MEMBERS,
  ON_FAILURE,
  type ReasonCode,
} from '#libs/domain';
import { Page, ProjectQuery } from '../shapes/common';
import { Accepts, Has, Needs, type Rule } from '../shapes/field';
import { InstanceTemplate, InstanceView } from '../instances/shapes';
import * as is from '../shapes/rules';
import { AsOf, AtQuery, PageAsOf, ProjectAtPageQuery } from '../history/shapes';

const port = is.integer(1, 65_535);
const size = is.integer(0, MAX_GROUP_SIZE);
const seconds = (most: number): Rule => is.number(0.1, most);

const UPDATE_STATES = ['rolling', 'paused', 'failed', 'done', 'rolling-back', 'rolled-back'] as const;

export class TcpProbe {
  @Needs(port, "The guest's port that must accept a connection") readonly port!: number;
}

export class HttpProbe {
  @Accepts(port, "The guest's port; 80 by default") readonly port?: number;
  @Accepts(
    is.matching(/^\/[!-~]*$/, 512, 'a path that starts with "/", with spaces and the like percent-encoded'),
    '`/` by default. A status from 200 to 399 passes',
  )
  readonly path?: string;
}

export class ExecProbe {
  @Needs(is.commandLine, 'Run in the guest, with no shell. It must exit 0') readonly command!: readonly string[];
}

export class ProbeRequest {
  @Accepts(is.shaped(TcpProbe), 'One of the three. A port alone will do') readonly tcp?: TcpProbe;
  @Accepts(is.shaped(HttpProbe), 'One of the three. A port or a path alone will do') readonly http?: HttpProbe;
  @Accepts(is.shaped(ExecProbe), 'One of the three. A list, or a line for `sh -c`, will do') readonly exec?: ExecProbe;
}

export class HealthRequest extends ProbeRequest {
  @Accepts(seconds(3600), 'Between checks; 2 by default') readonly intervalSeconds?: number;
  @Accepts(seconds(600), 'For one check; 5 by default') readonly timeoutSeconds?: number;
  @Accepts(seconds(3600), 'How long a new guest may take to pass; 300 by default') readonly startSeconds?: number;
  @Accepts(
    seconds(86_400),
    'How long a member may fail, or be stopped or orphaned, before it is replaced; 20 by default',
  )
  readonly graceSeconds?: number;
}

export class FlavorDrain extends ExecProbe {
  @Accepts(seconds(3600), '60 by default') readonly timeoutSeconds?: number;
}

export class FlavorRequest {
  @Needs(is.oneOf(FLAVOR_PLUGINS), 'Which flavor') readonly plugin!: FlavorSpec['plugin'];
  @Accepts(is.shallowObject, 'VanillaProperties or ComboProperties') readonly properties?: FlavorSpec['properties'];
}

export class VanillaProperties {
  @Accepts(is.listOf(is.text(65_536), 1000), "Lines of shell, run after the template's user data")
  readonly init?: readonly string[];
  @Accepts(is.labels, "Labels, which win over the template's") readonly tags?: Labels;
  @Accepts(is.listOf(is.diskName, 8), "Extra disks by name. One that the template's `disks` lack has 1 GiB")
  readonly attachments?: readonly string[];
  @Accepts(is.shaped(ProbeRequest), 'A check of its own') readonly health?: ProbeRequest;
  @Accepts(is.shaped(FlavorDrain), 'A command that must succeed in a member before it is destroyed')
  readonly drain?: FlavorDrain;
}

export class ComboProperties {
  @Needs(is.listOf(is.shaped(FlavorRequest), 16), 'Joined in this order') readonly flavors!: readonly FlavorRequest[];
}

export class UpdateRequest {
  @Accepts(size, 'How many members may be out of service; 1 by default, or 0 with `maxSurge`')
  readonly maxUnavailable?: number;
  @Accepts(size, 'How many members there may be beyond the size; 0 by default') readonly maxSurge?: number;
  @Accepts(seconds(86_400), 'It fails if no more members become current and healthy for this long; 300 by default')
  readonly timeoutSeconds?: number;
  @Accepts(is.oneOf(ON_FAILURE), '`rollback` by default') readonly onFailure?: (typeof ON_FAILURE)[number];
  @Accepts(is.name, 'The logical id to replace last') readonly last?: string;
  @Accepts(is.name, 'A logical id that no update replaces') readonly never?: string;
}

/** InfraKit's shape is accepted in its place. */
export class GroupSpecRequest {
  @Accepts(is.name, "If given, it must be the group's") readonly name?: string;
  @Accepts(size, 'How many members, all alike. This or `logicalIds` is needed') readonly size?: number;
  @Accepts(is.listOf(is.name, 1000, 1), 'One member for each. They cannot be changed')
  readonly logicalIds?: readonly string[];
  @Needs(is.shaped(InstanceTemplate), 'An instance request without `name`') readonly template!: InstanceTemplate;
  @Accepts(is.shaped(FlavorRequest), 'How to prepare, check and drain a member') readonly flavor?: FlavorRequest;
  @Accepts(is.shaped(HealthRequest), 'Without a check, a member is healthy while it is running')
  readonly health?: HealthRequest;
  @Accepts(is.shaped(UpdateRequest), 'How members are replaced after a change') readonly update?: UpdateRequest;
  @Accepts(
    is.integer(1, MAX_GROUP_SIZE),
    'The most members being created or repaired at once. By default repairs take a tenth of the size',
  )
  readonly maxParallel?: number;
}

export class CommitQuery extends ProjectQuery {
  @Accepts(is.flag, 'Give the plan, and change nothing') readonly pretend?: boolean;
}

export class GroupQuery extends AtQuery {
  @Accepts(is.flag, 'With false, `instances` is left empty') readonly instances?: boolean;
}

export class GroupListQuery extends ProjectAtPageQuery {
  @Accepts(is.flag, 'With false, `instances` is left empty') readonly instances?: boolean;
}

export class DestroyGroupQuery extends ProjectQuery {
  @Accepts(is.flag, 'Drain no member') readonly force?: boolean;
}

export class ScaleRequest {
  @Needs(size, 'How many members') readonly size!: number;
}

export class DestroyMembersRequest {
  @Needs(is.listOf(is.ref, MAX_GROUP_SIZE, 1), 'Their names or ids') readonly instances!: readonly string[];
}

export class RollbackRequest {
  @Accepts(is.integer(1, 2 ** 31), 'The revision to return to; by default the one before the latest update')
  readonly revision?: number;
}

export class PlannedFieldView {
  @Has(is.anyText, 'Its path in the spec, such as `template.labels`') readonly field!: string;
  @Has(is.flag, 'Only a new member can take it on') readonly replaces!: boolean;
}

export class LossView {
  @Has(is.anyText, "The member's name") readonly name!: string;
  @Has(is.oneOf(['destroy', 'replace']), 'Whether it goes for good') readonly fate!: 'destroy' | 'replace';
  @Has(is.listOf(is.anyText), 'The disks that go with it') readonly disks!: readonly string[];
}

export class PlanView {
  @Has(is.count, 'Members to add') readonly create!: number;
  @Has(is.count, 'Members to remove for good') readonly destroy!: number;
  @Has(is.count, 'Members to replace') readonly replace!: number;
  @Has(is.count, 'Members that stay, and are changed in place') readonly change!: number;
  @Has(is.anyText, 'The same, as a sentence') readonly explanation!: string;
  @Has(is.listOf(is.shaped(PlannedFieldView)), 'The fields that change') readonly fields!: readonly PlannedFieldView[];
  @Has(is.listOf(is.shaped(LossView)), `Those to remove, then those to replace: the first ${MAX_LISTED_MEMBERS}`)
  readonly members!: readonly LossView[];
  @Has(is.count, 'How many disks go in all, other than root disks') readonly extraDisks!: number;
}

export class CommitView {
  @Has(is.anyText, "The group's name") readonly name!: string;
  @Has(is.count, 'The revision that is, or would be, current') readonly revision!: number;
  @Has(is.shaped(PlanView), 'What it takes to get there') readonly plan!: PlanView;
}

export class UpdateView {
  @Has(is.oneOf(UPDATE_STATES), 'Where it stands') readonly state!: (typeof UPDATE_STATES)[number];
  @Has(is.orNull(is.anyText), 'Why it failed, or why it is a rollback') readonly reason!: string | null;
  @Has(is.orNull(is.reasonCode), 'The code of `reason`') readonly reasonCode!: ReasonCode | null;
  @Has(is.orNull(is.count), 'The revision that it started from') readonly from!: number | null;
  @Has(is.count, 'How many members are current and healthy') readonly ready!: number;
  @Has(is.count, 'How many are to be') readonly total!: number;
  @Has(is.time, 'When it began') readonly startedAt!: string;
  @Has(is.orNull(is.time), 'When it fails, unless it makes progress') readonly deadline!: string | null;
}

export class MemberCounts {
  @Has(is.count, 'Members, less those that are leaving') readonly total!: number;
  @Has(is.count, 'Of those, the healthy') readonly healthy!: number;
  @Has(is.count, 'Of those, the outdated') readonly outdated!: number;
  @Has(is.count, 'Members that are being drained or destroyed') readonly leaving!: number;
}

export class GroupView extends AsOf {
  @Has(is.anyText, 'Random, and never used again') readonly id!: string;
  @Has(is.anyText, 'Its name') readonly name!: string;
  @Has(is.anyText, 'Its project') readonly project!: string;
  @Has(is.oneOf(['kept', 'destroying', 'destroyed', 'freed']), 'What drover does with it')
  readonly state!: 'kept' | 'destroying' | 'destroyed' | 'freed';
  @Has(is.shaped(GroupSpecRequest), 'Committing this changes nothing') readonly spec!: GroupSpecRequest;
  @Has(is.count, 'The number of that spec') readonly revision!: number;
  @Has(is.count, 'How many members it is to have') readonly size!: number;
  @Has(is.flag, 'It has just those members, all current and healthy') readonly converged!: boolean;
  @Has(is.flag, 'It has given something up, and waits for a `resume` or a commit') readonly needsOperator!: boolean;
  @Has(is.orNull(is.anyText), 'What keeps it from converging') readonly reason!: string | null;
  @Has(is.orNull(is.reasonCode), 'The code of `reason`') readonly reasonCode!: ReasonCode | null;
  @Has(is.shaped(MemberCounts), 'How many members it has') readonly members!: MemberCounts;
  @Has(is.listOf(is.shaped(InstanceView)), 'Its members, less any that it has replaced and a silent host still holds')
  readonly instances!: readonly InstanceView[];
  @Has(is.orNull(is.shaped(UpdateView)), 'The update to its revision, if that needed one')
  readonly update!: UpdateView | null;
  @Has(is.time, 'When it was created') readonly createdAt!: string;
}

export class PlannedGroupView extends GroupView {
  @Has(is.shaped(PlanView), 'What the request takes. With `pretend`, the rest is the group as it stays')
  readonly plan!: PlanView;
}

export class GroupList extends PageAsOf {
  @Has(is.listOf(is.shaped(GroupView)), 'Oldest to newest') readonly items!: readonly GroupView[];
}

export class RevisionView {
  @Has(is.count, 'Its number') readonly revision!: number;
  @Has(is.time, 'When it was committed') readonly createdAt!: string;
  @Has(is.anyText, 'Who by') readonly user!: string;
  @Has(is.orNull(is.count), 'The revision that a rollback copied it from') readonly restores!: number | null;
  @Has(is.orNull(is.anyText), "The content of its template's image") readonly imageDigest!: string | null;
  @Has(is.shaped(GroupSpecRequest), 'With the size that the group has now') readonly spec!: GroupSpecRequest;
}

export class RevisionList extends Page {
  @Has(is.listOf(is.shaped(RevisionView)), 'Those that are kept, oldest to newest')
  readonly items!: readonly RevisionView[];
}
