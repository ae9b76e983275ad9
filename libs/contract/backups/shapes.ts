import { BACKUP_KINDS, BACKUP_STATES, CONSISTENCIES, type ReasonCode } from '#libs/domain';
import { MomentView, PageAsOf } from '../history/shapes';
import { ProjectQuery } from '../shapes/common';
import { Accepts, Has, MayHave, Needs } from '../shapes/field';
import * as is from '../shapes/rules';
import { PastListQuery, PastQuery } from '../volumes/shapes';

type BackupState = (typeof BACKUP_STATES)[number];

const state = is.oneOf(BACKUP_STATES);
const orNullText = is.orNull(is.anyText);

export class CreateBackupRequest {
  @Accepts(is.ref, 'The instance to back up, with all its disks') readonly instance?: string;
  @Accepts(is.matching(/^[\w.-]+$/, 128, 'a name or an id'), 'Or one volume') readonly volume?: string;
  @Accepts(is.flag, 'Or, for admins, the log with its images, charms and keys') readonly controlPlane?: boolean;
  @Accepts(is.ref, '`local` by default, or else the one store that there is') readonly store?: string;
}

export class BackupQuery extends PastQuery {
  @Accepts(is.commaListOf(state), 'Answer once it is in this state, or has ended in another')
  readonly wait?: readonly BackupState[];
  @Accepts(is.number(0, 3600), 'Answer anyway after this many seconds; 60 by default') readonly timeout?: number;
}

export class BackupListQuery extends PastListQuery {
  @Accepts(is.ref, 'Only those of the instance that has, or had, this name or id') readonly instance?: string;
  @Accepts(is.ref, 'Only those of the volume that has, or had, this name or id') readonly volume?: string;
  @Accepts(is.flag, "For admins: the control plane's, in place of a project's") readonly controlPlane?: boolean;
  @Accepts(is.ref, 'Only in this store') readonly store?: string;
  @Accepts(is.ref, 'Only those of the plan with this name or id') readonly plan?: string;
  @Accepts(is.commaListOf(state), 'Only in this state, or one of these') readonly state?: readonly BackupState[];
}

export class RestoreBackupRequest {
  @Accepts(is.name, 'The name of the new instance or volume; by default the one that it had') readonly name?: string;
  @Accepts(is.flag, 'Overwrite the disks of the stopped instance, or of the volume. They go to the trash')
  readonly inPlace?: boolean;
  @Accepts(is.flag, 'Start it at once, and copy its disks in while it runs') readonly instant?: boolean;
  @Accepts(is.diskName, 'Just this disk: as a new volume, or in place') readonly disk?: string;
  @Accepts(is.ref, 'The pool for its disks; by default the ones that they were in') readonly pool?: string;
  @Accepts(is.ref, 'The host for its disks') readonly host?: string;
  @Accepts(is.flag, 'In place: what it overwrites skips the trash. This cannot be undone') readonly purge?: boolean;
}

export class BackupFileQuery extends ProjectQuery {
  @Needs(is.matching(/^[^\0]+$/, 4096, 'a path, such as /etc/hosts'), 'As the guest sees it') readonly path!: string;
  @Accepts(is.diskName, 'The disk to look in; the root disk by default') readonly disk?: string;
  @Accepts(is.word, "A partition's number or an LVM volume's name; by default each is tried")
  readonly partition?: string;
}

export class BackedUpDiskView {
  @Has(is.anyText, 'In the snapshot it is this with `.raw`') readonly name!: string;
  @Has(is.count, 'Its size') readonly sizeMiB!: number;
}

export class BootTestView {
  @Has(is.time, 'When it ended') readonly at!: string;
  @Has(orNullText, 'Null if its guest agent answered') readonly error!: string | null;
}

export class BackupView {
  @Has(is.anyText, 'Random, and never used again') readonly id!: string;
  @Has(is.oneOf(BACKUP_KINDS), 'What it is of') readonly kind!: (typeof BACKUP_KINDS)[number];
  @Has(orNullText, 'The name that its instance had') readonly instance!: string | null;
  @Has(orNullText, 'The name that its volume had, if it is of a volume') readonly volume!: string | null;
  @Has(is.anyText, 'The id that either had') readonly subjectId!: string;
  @Has(orNullText, 'Its project; null for the control plane') readonly project!: string | null;
  @Has(is.anyText, 'Its store') readonly store!: string;
  @Has(orNullText, 'The plan that made it') readonly plan!: string | null;
  @Has(orNullText, "restic's id for it") readonly snapshot!: string | null;
  @Has(is.time, 'The instant that it is of. Until it is done, when it was asked for') readonly at!: string;
  @Has(state, 'Where it stands') readonly state!: BackupState;
  @Has(orNullText, 'What it waits for, or what is wrong') readonly reason!: string | null;
  @Has(is.orNull(is.reasonCode), 'The code of `reason`') readonly reasonCode!: ReasonCode | null;
  @Has(is.orNull(is.oneOf(CONSISTENCIES)), '`quiesced` if its file systems were frozen or at rest')
  readonly consistency!: (typeof CONSISTENCIES)[number] | null;
  @Has(orNullText, 'Why it is as after a power cut') readonly whyNotQuiesced!: string | null;
  @Has(is.listOf(is.shaped(BackedUpDiskView)), 'What it holds') readonly disks!: readonly BackedUpDiskView[];
  @Has(is.orNull(is.count), 'The full size of its disks') readonly sizeBytes!: number | null;
  @Has(is.orNull(is.count), 'How much of them had to be read') readonly readBytes!: number | null;
  @Has(is.orNull(is.count), 'What it added to its store') readonly storedBytes!: number | null;
  @Has(is.orNull(is.time), 'When all of it was last read, and found sound') readonly verifiedAt!: string | null;
  @Has(is.orNull(is.shaped(BootTestView)), "Its plan's attempt to boot it") readonly bootTest!: BootTestView | null;
  @Has(orNullText, 'The id of the job that makes it, or made it') readonly job!: string | null;
  @MayHave(is.shaped(MomentView), 'The moment that it shows, if `?at` asked for one') readonly asOf?: MomentView;
}

export class BackupList extends PageAsOf {
  @Has(is.listOf(is.shaped(BackupView)), 'In the order in which they were listed')
  readonly items!: readonly BackupView[];
}
