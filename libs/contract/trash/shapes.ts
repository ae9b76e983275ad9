import { TRASH_KINDS } from '#libs/domain';
import { AsOf, PageAsOf } from '../history/shapes';
import { Accepts, Has } from '../shapes/field';
import * as is from '../shapes/rules';

export class RestoreRequest {
  @Accepts(is.name, 'Another name than the one that it had') readonly name?: string;
}

export class TrashedVolumeView {
  @Has(is.anyText, 'The name that it had') readonly name!: string;
  @Has(is.anyText, 'Its pool') readonly pool!: string;
  @Has(is.orNull(is.anyText), 'Null in a shared pool') readonly host!: string | null;
  @Has(is.orNull(is.count), 'Its size') readonly sizeMiB!: number | null;
}

export class TrashView extends AsOf {
  @Has(is.anyText, 'That of a destroyed instance is the id that it had') readonly id!: string;
  @Has(
    is.oneOf(TRASH_KINDS),
    'An instance, a volume, or the disks of an instance as a revert or a restore in place found them',
  )
  readonly kind!: (typeof TRASH_KINDS)[number];
  @Has(is.anyText, 'The name that it had') readonly name!: string;
  @Has(is.anyText, 'Its project') readonly project!: string;
  @Has(is.count, 'The sum of the sizes of its volumes') readonly sizeMiB!: number;
  @Has(is.listOf(is.shaped(TrashedVolumeView)), 'What it holds') readonly volumes!: readonly TrashedVolumeView[];
  @Has(is.time, 'When it went to the trash') readonly deletedAt!: string;
  @Has(is.orNull(is.time), 'When it goes for good. Null if it is from before a restore of the log')
  readonly expiresAt!: string | null;
}

export class TrashList extends PageAsOf {
  @Has(is.listOf(is.shaped(TrashView)), 'Oldest to newest') readonly items!: readonly TrashView[];
}
