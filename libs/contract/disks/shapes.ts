import type { ReasonCode } from '#libs/domain';
import { Page } from '../shapes/common';
import { Accepts, Has, Needs } from '../shapes/field';
import * as is from '../shapes/rules';

export class SnapshotRequest {
  @Needs(is.name, 'Unique for the instance') readonly name!: string;
  @Accepts(is.flag, "Save a running guest's memory too, so that a revert can carry on from that instant")
  readonly memory?: boolean;
}

export class CloneRequest {
  @Needs(is.name, 'The name of the clone') readonly name!: string;
  @Accepts(is.name, 'Clone this snapshot, and not the disks as they are now') readonly snapshot?: string;
}

export class SnapshotView {
  @Has(is.anyText, 'Its name') readonly name!: string;
  @Has(is.listOf(is.anyText), 'The disks that it holds') readonly disks!: readonly string[];
  @Has(
    is.orNull(is.count),
    'What it holds that the snapshot before does not, with its memory; null if that is not known',
  )
  readonly sizeMiB!: number | null;
  @Has(is.flag, "It has the guest's memory") readonly memory!: boolean;
  @Has(is.flag, "The instance's schedule took it, and deletes it in its turn") readonly scheduled!: boolean;
  @Has(is.time, 'When it was taken') readonly createdAt!: string;
  @Has(
    is.orNull(is.oneOf(['quiesced', 'crash'])),
    'Whether a live guest was frozen for it, or it is like a power cut; null if the guest was stopped, or that is not known',
  )
  readonly consistency!: string | null;
  @Has(is.orNull(is.anyText), 'With `crash`: why the guest was not frozen') readonly reason!: string | null;
  @Has(is.orNull(is.reasonCode), 'The code of `reason`') readonly reasonCode!: ReasonCode | null;
}

export class SnapshotList extends Page {
  @Has(is.listOf(is.shaped(SnapshotView)), 'Oldest to newest') readonly items!: readonly SnapshotView[];
}
