import { IntersectionType, OmitType, PickType } from '@nestjs/swagger';
import { INSTANCE_STATES, type InstanceState, type ReasonCode } from '#libs/domain';
import { PendingChangeView } from '../instances/part-shapes';
import { Page, PageQuery, ProjectListQuery, ProjectQuery } from '../shapes/common';
import { Accepts, Has, MayHave, Needs } from '../shapes/field';
import * as is from '../shapes/rules';
import { VOLUME_STATES } from '../volumes/states';

export class AtQuery extends ProjectQuery {
  @Accepts(is.positionOrTime, 'Answer as of this position in the log, or this time') readonly at?: string;
}

export class AtPageQuery extends IntersectionType(PageQuery, PickType(AtQuery, ['at'])) {}

export class ProjectAtPageQuery extends ProjectListQuery {
  @Accepts(is.positionOrTime, 'Answer as of this position in the log, or this time') readonly at?: string;
}

export class MomentView {
  @Has(is.count, 'The end of the last command by then; 0 before the log began') readonly position!: number;
  @Has(is.time, 'The time that was asked for, or else that of the command') readonly time!: string;
}

/** An answer that `at` can ask for as of an earlier time. */
export class AsOf {
  @MayHave(is.shaped(MomentView), 'The moment that it shows, if `at` asked for one') readonly at?: MomentView;
}

export class PageAsOf extends IntersectionType(Page, AsOf) {}

export class DiffQuery extends ProjectListQuery {
  @Needs(is.positionOrTime, 'The earlier position or time') readonly from!: string;
  @Accepts(is.positionOrTime, 'The later one; now by default') readonly to?: string;
}

export class FieldChangeView {
  @Has(is.anyText, 'A field of the instance or the host') readonly field!: string;
  @Has(is.anything, 'What it was') readonly from!: unknown;
  @Has(is.anything, 'What it became') readonly to!: unknown;
}

export class DifferenceView {
  @Has(is.oneOf(['instance', 'host']), 'What it is') readonly kind!: 'instance' | 'host';
  @Has(is.anyText, 'Its id') readonly id!: string;
  @Has(is.anyText, 'Its name') readonly name!: string;
  @Has(is.orNull(is.anyText), "An instance's project") readonly project!: string | null;
  @Has(is.oneOf(['came', 'went', 'changed']), 'How it differs') readonly change!: 'came' | 'went' | 'changed';
  @Has(is.listOf(is.shaped(FieldChangeView)), 'What changed. For one that came or went, its state, host and size')
  readonly fields!: readonly FieldChangeView[];
}

export class DiffList extends Page {
  @Has(is.shaped(MomentView), 'The earlier moment') readonly from!: MomentView;
  @Has(is.shaped(MomentView), 'The later one') readonly to!: MomentView;
  @Has(is.listOf(is.shaped(DifferenceView)), 'In order of creation') readonly items!: readonly DifferenceView[];
}

export class CauseView {
  @Has(is.anyText, 'Why, in a sentence') readonly text!: string;
  @Has(is.count, 'The position of the event that it tells of') readonly position!: number;
  @Has(is.anyText, 'The user or service behind that event') readonly actor!: string;
}

export class StoryStepView {
  @Has(is.count, "Its event's position in the log") readonly position!: number;
  @Has(is.time, 'When') readonly time!: string;
  @Has(is.anyText, "Its event's type") readonly type!: string;
  @Has(is.anyText, 'The user or service that asked') readonly actor!: string;
  @Has(is.oneOf(INSTANCE_STATES), 'The state that it left the instance in') readonly state!: InstanceState;
  @Has(is.orNull(is.anyText), 'The host that it left it on') readonly host!: string | null;
  @Has(is.anyText, 'What happened, in a sentence') readonly text!: string;
  @Has(is.orNull(is.shaped(CauseView)), 'Why, where `text` does not say') readonly cause!: CauseView | null;
}

export class StoryList extends Page {
  @Has(is.anyText, "The instance's id") readonly id!: string;
  @Has(is.anyText, 'Its name') readonly name!: string;
  @Has(is.oneOf(INSTANCE_STATES), 'Its state now') readonly state!: InstanceState;
  @Has(is.orNull(is.anyText), 'What it waits for now') readonly reason!: string | null;
  @Has(is.orNull(is.reasonCode), 'The code of `reason`') readonly reasonCode!: ReasonCode | null;
  @Has(is.listOf(is.shaped(PendingChangeView)), 'What its guest has yet to get')
  readonly pendingChanges!: readonly PendingChangeView[];
  @Has(is.listOf(is.shaped(StoryStepView)), 'The steps, oldest to newest') readonly items!: readonly StoryStepView[];
}

export class VolumeStepView extends OmitType(StoryStepView, ['state']) {}

export class VolumeStoryList extends Page {
  @Has(is.anyText, "The volume's id") readonly id!: string;
  @Has(is.anyText, 'Its name') readonly name!: string;
  @Has(is.oneOf(VOLUME_STATES), 'Its state now') readonly state!: (typeof VOLUME_STATES)[number];
  @Has(is.orNull(is.anyText), 'The id of the job that is working on it') readonly job!: string | null;
  @Has(is.orNull(is.anyText), 'The id of the trash entry that holds it') readonly trash!: string | null;
  @Has(is.listOf(is.shaped(VolumeStepView)), 'The steps, oldest to newest') readonly items!: readonly VolumeStepView[];
}
