import { INSTANCE_STATES, type InstanceState, type Labels } from '#libs/domain';
import { Has, MayHave } from './field';
import * as is from './kinds';
import { MomentView } from './past';

export class InventoryQuery {
  @MayHave(is.ref, "Only this project's; all by default") readonly project?: string;
  @MayHave(is.count, 'Only those with an event after this position. Destroyed ones are never listed')
  readonly since?: number;
  @MayHave(is.point, 'Answer as of this position in the log, or this time') readonly at?: string;
}

export class InstanceBrief {
  @Has(is.anyText, 'Random, and never used again') readonly id!: string;
  @Has(is.anyText, 'Its name') readonly name!: string;
  @Has(is.anyText, 'Its project') readonly project!: string;
  @Has(is.oneOf(INSTANCE_STATES), 'Where it stands') readonly state!: InstanceState;
  @Has(is.orNull(is.anyText), 'The host of its run') readonly host!: string | null;
  @Has(is.count, 'Virtual cores') readonly cores!: number;
  @Has(is.count, 'Memory') readonly memoryMiB!: number;
  @Has(is.anyText, '`qemu`, or `sim` if it is only simulated') readonly driver!: string;
  @Has(is.orNull(is.anyText), 'The group that it belongs to') readonly group!: string | null;
  @Has(is.labels, 'As requested') readonly labels!: Labels;
}

export class InventoryView {
  @Has(is.count, 'What it is as of. Pass this as `since` for what changes next') readonly position!: number;
  @Has(is.listOf(is.shaped(InstanceBrief)), 'Oldest to newest') readonly instances!: readonly InstanceBrief[];
  @MayHave(is.shaped(MomentView), 'The moment that it shows, if `at` asked for one') readonly at?: MomentView;
}
