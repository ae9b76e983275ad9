import {
  type Firmware,
  FIRMWARES,
  MAX_DISK_MIB,
  MAX_FOUND_PARTS,
  MAX_IMPORT_FILES,
  MAX_IMPORT_NOTES,
  MAX_NOTE_LENGTH,
  SOURCE_KINDS,
  UUID_PATTERN,
} from '#libs/domain';
import { DISK_BUSES, type DiskBus, NIC_MODELS, type NicModel, type System, SYSTEMS } from '#libs/instance-fields';
import { JobView } from '../jobs/shapes';
import { ProjectQuery } from '../shapes/common';
import { Accepts, Has, Needs } from '../shapes/field';
import * as is from '../shapes/rules';

const sha256 = is.matching(/^[0-9a-f]{64}$/, 64, '64 hex digits, in lower case');
const fileBytes = is.integer(1, MAX_DISK_MIB * 2 ** 20);
const fileName = is.matching(/^[^\p{Cc}]+$/u, 255, 'a name of 1 to 255 characters, with no control characters');

class HardwareFields {
  @Accepts(is.integer(1, 65_536), 'Its cores') readonly cores?: number;
  @Accepts(is.integer(1, 2 ** 30), 'Its memory') readonly memoryMiB?: number;
  @Accepts(is.oneOf(SYSTEMS), 'What it runs') readonly os?: System;
  @Accepts(is.oneOf(FIRMWARES), 'Its firmware') readonly firmware?: Firmware;
  @Accepts(is.flag, 'Whether it boots just signed systems') readonly secureBoot?: boolean;
  @Accepts(is.flag, 'Whether it has a TPM') readonly tpm?: boolean;
  @Accepts(is.oneOf(DISK_BUSES), 'The bus of its disks') readonly diskBus?: DiskBus;
  @Accepts(is.oneOf(NIC_MODELS), 'The model of its NICs') readonly nicModel?: NicModel;
}

export class ExpectedNic {
  @Accepts(is.matching(/^([0-9a-f]{2}:){5}[0-9a-f]{2}$/, 17, 'a MAC in lower case, with colons'), 'Its MAC')
  readonly mac?: string;
  @Accepts(is.text(512), "The source's name for its network or bridge") readonly network?: string;
  @Accepts(is.integer(0, 4095), 'Its VLAN') readonly vlan?: number;
}

export class ExpectedDisk {
  @Needs(is.text(1024), 'What the source calls it') readonly label!: string;
  @Needs(is.diskMiB, 'Its size, as its guest sees it') readonly sizeMiB!: number;
}

export class ExpectedMachine extends HardwareFields {
  @Needs(is.oneOf(SOURCE_KINDS), 'What describes it') readonly kind!: (typeof SOURCE_KINDS)[number];
  @Accepts(is.text(1024), "The source's name for it") readonly name?: string;
  @Accepts(is.matching(UUID_PATTERN, 36, 'a UUID in lower case'), 'Its SMBIOS UUID') readonly uuid?: string;
  @Needs(is.listOf(is.shaped(ExpectedNic), MAX_FOUND_PARTS), 'Its NICs') readonly nics!: readonly ExpectedNic[];
  @Needs(is.listOf(is.shaped(ExpectedDisk), MAX_FOUND_PARTS, 1), 'Its disks, with the one that it boots from first')
  readonly disks!: readonly ExpectedDisk[];
  @Needs(is.listOf(is.text(4 * MAX_NOTE_LENGTH), MAX_IMPORT_NOTES), 'What cannot be carried over')
  readonly notes!: readonly string[];
}

/** Each of these takes the place of what the files say. */
class ImportFields extends HardwareFields {
  @Accepts(is.name, 'By default it is made of the name in the files') readonly name?: string;
  @Accepts(is.ref, 'The pool for its disks; `local` by default') readonly pool?: string;
  @Accepts(is.ref, 'The host that takes the files, and that keeps the disks of a pool which is not shared')
  readonly host?: string;
  @Accepts(is.mapOf(is.text(128), is.ref, 8), "For each of the source's networks, or `*`, the network to use")
  readonly networks?: Readonly<Record<string, string>>;
  @Accepts(is.flag, 'Make a volume of the one disk, and no instance') readonly volume?: boolean;
}

export class PreviewImportRequest extends ImportFields {
  @Needs(is.shaped(ExpectedMachine), 'What the files describe') readonly expected!: ExpectedMachine;
}

export class ImportFileRequest {
  @Needs(fileName, 'What a description would call it') readonly name!: string;
  @Needs(fileBytes, 'Its length') readonly sizeBytes!: number;
  @Accepts(sha256, 'The import fails unless the whole file has this checksum') readonly sha256?: string;
}

export class BeginImportRequest extends ImportFields {
  @Needs(is.listOf(is.shaped(ImportFileRequest), MAX_IMPORT_FILES, 1), 'All that will be uploaded')
  readonly files!: readonly ImportFileRequest[];
  @Accepts(is.text(128), 'Any text that changes when a file does. A request with the same one goes on with its upload')
  readonly fingerprint?: string;
  @Accepts(is.oneOf(['raw']), 'Take plain files for raw disks, though nothing shows it') readonly format?: 'raw';
  @Accepts(is.flag, 'Read the files and give the `plan`, but make nothing') readonly pretend?: boolean;
  @Accepts(is.shaped(ExpectedMachine), 'What the files describe, so that a refusal comes before they are sent')
  readonly expected?: ExpectedMachine;
}

export class ImportFileQuery extends ProjectQuery {
  @Accepts(is.count, "Where the body begins: at most the file's `receivedBytes`, and 0 by default")
  readonly offset?: number;
  @Accepts(is.flag, 'The body is in frames, which leave out zeros and have checksums') readonly framed?: boolean;
}

export class FileLinkRequest {
  @Needs(is.matching(/^\/[^\0]*$/, 4096, 'an absolute path'), 'Where it lies') readonly path!: string;
  @Needs(sha256, 'Shows that the caller has this very file open') readonly proof!: string;
}

export class LinkFilesRequest {
  @Needs(is.listOf(is.shaped(FileLinkRequest), MAX_IMPORT_FILES, 1), 'One for each file of the import')
  readonly files!: readonly FileLinkRequest[];
}

export class PlannedHardware {
  @Has(is.count, 'Its cores') readonly cores!: number;
  @Has(is.count, 'Its memory') readonly memoryMiB!: number;
  @Has(is.oneOf(SYSTEMS), 'What it runs') readonly os!: System;
  @Has(is.oneOf(FIRMWARES), 'Its firmware') readonly firmware!: Firmware;
  @Has(is.flag, 'Whether it boots just signed systems') readonly secureBoot!: boolean;
  @Has(is.flag, 'Whether it has a TPM') readonly tpm!: boolean;
  @Has(is.oneOf(DISK_BUSES), 'The bus of its disks') readonly diskBus!: DiskBus;
  @Has(is.oneOf(NIC_MODELS), 'The model of its NICs') readonly nicModel!: NicModel;
}

export class PlannedNic {
  @Has(is.anyText, 'Its network') readonly network!: string;
  @Has(is.orNull(is.anyText), 'The MAC that it keeps; null if it gets a new one') readonly mac!: string | null;
}

export class PlannedDisk {
  @Has(is.anyText, 'Its name in the instance') readonly name!: string;
  @Has(is.anyText, 'What the source calls it') readonly from!: string;
  @Has(is.count, 'Its size') readonly sizeMiB!: number;
}

export class ImportPlanView {
  @Has(is.anyText, 'Of the instance or the volume') readonly name!: string;
  @Has(is.anyText, 'The pool of its disks') readonly pool!: string;
  @Has(is.orNull(is.anyText), 'The UUID that it keeps; null if it gets a new one') readonly uuid!: string | null;
  @Has(is.orNull(is.shaped(PlannedHardware)), 'Null for a volume') readonly hardware!: PlannedHardware | null;
  @Has(is.listOf(is.shaped(PlannedNic)), 'Its NICs') readonly nics!: readonly PlannedNic[];
  @Has(is.listOf(is.shaped(PlannedDisk)), 'Its disks') readonly disks!: readonly PlannedDisk[];
  @Has(is.listOf(is.anyText), 'What is changed, or not carried over') readonly notes!: readonly string[];
}

export class ImportFileView {
  @Has(is.anyText, 'As it was given') readonly name!: string;
  @Has(is.count, 'Its length') readonly sizeBytes!: number;
  @Has(is.orNull(is.count), 'How much the host has stored; null if it does not answer, or takes no more')
  readonly receivedBytes!: number | null;
}

export class ImportView extends JobView {
  @Has(is.listOf(is.shaped(ImportFileView)), 'A file is uploaded by its place in this list, from 0')
  readonly files!: readonly ImportFileView[];
  @Has(is.orNull(is.anyText), 'As it was given') readonly fingerprint!: string | null;
  @Has(is.flag, 'Its host has not yet read the files, and the job goes on') readonly takesFiles!: boolean;
  @Has(is.orNull(is.shaped(ImportPlanView)), 'What it makes; null until its host has read the files')
  readonly plan!: ImportPlanView | null;
}
