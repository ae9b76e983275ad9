import { INSTANCE_STATES, type InstanceState, type Labels } from '#libs/domain';
import { Accepts, Has } from '../shapes/field';
import * as is from '../shapes/rules';
import { AsOf } from '../history/shapes';

export class InventoryQuery {
  @Accepts(is.ref, "Only this project's; all by default") readonly project?: string;
  @Accepts(is.count, 'Only those with an event after this position. Destroyed ones are never listed')
  readonly since?: number;
  @Accepts(is.positionOrTime, 'Answer as of this position in the log, or this time') readonly at?: string;
}

/** This is half the length of a list of objects. */
export class InstanceColumns {
  @Has(is.listOf(is.anyText), 'Random, and never used again') readonly id!: readonly string[];
  @Has(is.listOf(is.anyText), 'Its name') readonly name!: readonly string[];
  @Has(is.listOf(is.anyText), 'Its project') readonly project!: readonly string[];
  @Has(is.listOf(is.oneOf(INSTANCE_STATES)), 'Where it stands') readonly state!: readonly InstanceState[];
  @Has(is.listOf(is.orNull(is.anyText)), 'The host of its run') readonly host!: readonly (string | null)[];
  @Has(is.listOf(is.count), 'Virtual cores') readonly cores!: readonly number[];
  @Has(is.listOf(is.count), 'Memory') readonly memoryMiB!: readonly number[];
  @Has(is.listOf(is.anyText), '`qemu`, or `sim` if it is only simulated') readonly driver!: readonly string[];
  @Has(is.listOf(is.orNull(is.anyText)), 'The group that it belongs to') readonly group!: readonly (string | null)[];
  @Has(is.listOf(is.labels), 'As requested') readonly labels!: readonly Labels[];
}

export class InventoryView extends AsOf {
  @Has(is.count, 'What it is as of. Pass this as `since` for what changes next') readonly position!: number;
  @Has(is.shaped(InstanceColumns), 'A list for each field, all in one order: oldest to newest')
  readonly instances!: InstanceColumns;
}
