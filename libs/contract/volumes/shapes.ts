import { MAX_COUNT } from '#libs/domain';
import { DISK_BUSES, type DiskBus } from '#libs/instance-fields';
import { AsOf, PageAsOf } from '../history/shapes';
import { ProjectListQuery, ProjectQuery } from '../shapes/common';
import { Accepts, Has, Needs } from '../shapes/field';
import * as is from '../shapes/rules';
import { VOLUME_STATES } from './states';

const at = Accepts(is.positionOrTime, 'Answer as of this position in the log, or this time');

export class PastQuery extends ProjectQuery {
  @at readonly at?: string;
}

export class PastListQuery extends ProjectListQuery {
  @at readonly at?: string;
}

export class PurgeQuery extends ProjectQuery {
  @Accepts(is.flag, 'Skip the trash. This cannot be undone') readonly purge?: boolean;
}

export class CreateVolumeRequest {
  @Needs(is.name, 'Unique in the project, without regard to case') readonly name!: string;
  @Accepts(is.diskMiB, "Its image's size by default. Space is taken as it is written") readonly sizeMiB?: number;
  @Accepts(is.ref, '`local` by default') readonly pool?: string;
  @Accepts(is.ref, 'What it starts from. Without one it is blank') readonly image?: string;
  @Accepts(is.flag, 'Refuse to be destroyed or reverted') readonly protected?: boolean;
  @Accepts(is.integer(1, MAX_COUNT), 'Make NAME-1 to NAME-N, all or none') readonly count?: number;
}

export class ChangeVolumeRequest {
  @Accepts(is.name, 'A new name. What its guest calls it stays') readonly name?: string;
  @Accepts(is.diskMiB, 'Once made, it only grows') readonly sizeMiB?: number;
  @Accepts(is.flag, 'Outlive the instance that it is attached to') readonly keep?: boolean;
  @Accepts(is.flag, 'Refuse to be destroyed or reverted') readonly protected?: boolean;
}

export class AttachRequest {
  @Needs(is.ref, 'The instance that is to have it') readonly instance!: string;
  @Accepts(is.diskName, "Its name in the guest's /dev/disk/by-id. By default, its own from the last dot on")
  readonly shortName?: string;
}

export class MoveVolumeRequest {
  @Accepts(is.ref, 'The pool to move it to. This or `host` is needed') readonly pool?: string;
  @Accepts(is.ref, 'The host to move it to, in a pool that is not shared') readonly host?: string;
}

export class NameRequest {
  @Needs(is.name, 'The new name') readonly name!: string;
}

export class VolumeListQuery extends PastListQuery {
  @Accepts(is.ref, 'Only in this pool') readonly pool?: string;
  @Accepts(is.ref, 'Only on this host') readonly host?: string;
  @Accepts(is.ref, 'Only those of this instance') readonly instance?: string;
  @Accepts(is.oneOf(VOLUME_STATES), 'Only in this state') readonly state?: (typeof VOLUME_STATES)[number];
}

export class VolumeView extends AsOf {
  @Has(is.anyText, 'Random, and never used again') readonly id!: string;
  @Has(is.anyText, 'A disk of an instance is named INSTANCE.DISK') readonly name!: string;
  @Has(is.anyText, 'Its project') readonly project!: string;
  @Has(is.anyText, 'Its pool') readonly pool!: string;
  @Has(is.orNull(is.anyText), 'Null in a shared pool, and until a host has made it') readonly host!: string | null;
  @Has(is.orNull(is.count), 'Null only for the root disk of an adopted guest') readonly sizeMiB!: number | null;
  @Has(is.orNull(is.anyText), 'The instance that has it') readonly instance!: string | null;
  @Has(is.orNull(is.anyText), 'The serial number by which its guest knows it') readonly shortName!: string | null;
  @Has(is.orNull(is.oneOf(DISK_BUSES)), 'The bus on which its guest has it') readonly bus!: DiskBus | null;
  @Has(is.flag, 'It outlives the instance that it is attached to') readonly keep!: boolean;
  @Has(is.flag, 'It refuses to be destroyed or reverted') readonly protected!: boolean;
  @Has(is.oneOf(VOLUME_STATES), 'Where it stands') readonly state!: (typeof VOLUME_STATES)[number];
  @Has(is.orNull(is.anyText), 'The id of the job that is working on it') readonly job!: string | null;
  @Has(is.orNull(is.anyText), 'The image that it started from') readonly image!: string | null;
  @Has(is.time, 'When it was created') readonly createdAt!: string;
}

export class VolumeList extends PageAsOf {
  @Has(is.listOf(is.shaped(VolumeView)), 'The volumes') readonly items!: readonly VolumeView[];
}
