import { IntersectionType } from '@nestjs/swagger';
import { type Labels, POOL_KINDS } from '#libs/domain';
import { AsOf, PageAsOf } from '../history/shapes';
import { PageQuery } from '../shapes/common';
import { Accepts, Has, MayHave, Needs } from '../shapes/field';
import * as is from '../shapes/rules';

type PoolKind = (typeof POOL_KINDS)[number];

const options = is.mapOf(is.word, is.text(1024), 8);

export class ChangePoolRequest {
  @Accepts(is.orNull(is.listOf(is.ref, 10_000)), 'The hosts that have it. Null, the default, means all')
  readonly hosts?: readonly string[] | null;
  @Accepts(is.number(0.1, 100), 'How many times its capacity may be promised to volumes; 1 by default')
  readonly overcommit?: number;
}

export class CreatePoolRequest extends ChangePoolRequest {
  @Needs(is.name, 'Unique, without regard to case') readonly name!: string;
  @Accepts(is.oneOf(POOL_KINDS), '`dir`, the default, for files in a folder, or `rbd` for Ceph')
  readonly kind?: PoolKind;
  @Accepts(is.flag, 'Its hosts all see the same folder. An `rbd` pool always is') readonly shared?: boolean;
  @Accepts(options, 'For `dir`: `path`. For `rbd`: `pool`, and maybe `conf` and `user`') readonly options?: Labels;
}

export class PoolQuery {
  @Accepts(is.positionOrTime, 'Answer as of this position in the log, or this time') readonly at?: string;
}

export class PoolListQuery extends IntersectionType(PageQuery, PoolQuery) {}

class Space extends AsOf {
  @Has(is.orNull(is.count), 'Its capacity, if a host has told it') readonly totalMiB!: number | null;
  @Has(is.orNull(is.count), 'What is really free, to within a twentieth') readonly freeMiB!: number | null;
  @Has(is.count, 'The sizes of the volumes that are placed in it') readonly reservedMiB!: number;
  @Has(is.orNull(is.count), 'The largest new volume that fits; null if there is no limit') readonly availableMiB!:
    number | null;
}

export class PoolHostView extends Space {
  @Has(is.anyText, "The host's name") readonly host!: string;
  @Has(is.orNull(is.anyText), 'Why it cannot use the pool') readonly fault!: string | null;
}

export class PoolView extends Space {
  @Has(is.anyText, 'Random, and never used again') readonly id!: string;
  @Has(is.anyText, 'Its name') readonly name!: string;
  @Has(is.oneOf(POOL_KINDS), 'Its kind') readonly kind!: PoolKind;
  @Has(is.flag, 'Its hosts all see the same disks') readonly shared!: boolean;
  @Has(is.orNull(is.listOf(is.anyText)), 'The hosts that have it; null for all') readonly hosts!:
    readonly string[] | null;
  @Has(is.number(0, 100), 'How many times its capacity may be promised') readonly overcommit!: number;
  @MayHave(options, 'For admins: where it is') readonly options?: Labels;
  @MayHave(is.listOf(is.shaped(PoolHostView)), 'For admins: as each host that is up sees it, once it has reported')
  readonly byHost?: readonly PoolHostView[];
  @Has(is.time, 'When it was defined') readonly createdAt!: string;
}

export class PoolList extends PageAsOf {
  @Has(is.listOf(is.shaped(PoolView)), 'The pools') readonly items!: readonly PoolView[];
}

export class UnownedDiskView {
  @Has(is.anyText, 'Its id in the pool') readonly disk!: string;
  @Has(is.anyText, 'Its pool') readonly pool!: string;
  @Has(is.orNull(is.anyText), 'Null in a shared pool') readonly host!: string | null;
  @Has(is.count, 'Its size') readonly sizeMiB!: number;
  @Has(is.count, 'How many snapshots it holds') readonly snapshots!: number;
  @Has(is.flag, 'Some process has it open') readonly inUse!: boolean;
}

export class UnownedDiskList {
  @Has(is.listOf(is.shaped(UnownedDiskView)), '1,000 at most') readonly items!: readonly UnownedDiskView[];
  @Has(is.listOf(is.anyText), 'The hosts that gave no answer') readonly unanswered!: readonly string[];
}

export class AdoptDiskRequest {
  @Needs(is.matching(/^[\w-]+$/, 128, "a disk's id"), 'From the list of unowned disks') readonly disk!: string;
  @Needs(is.name, 'The name of the new volume') readonly name!: string;
  @Accepts(is.ref, 'Needed if several hosts have a disk with that id') readonly host?: string;
}
