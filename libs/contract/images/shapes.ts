import { type Firmware, FIRMWARES, IMAGE_FORMATS } from '#libs/domain';
import { DISK_BUSES, type DiskBus, NIC_MODELS, type NicModel, type System, SYSTEMS } from '#libs/instance-fields';
import { Page, ProjectListQuery, ProjectQuery } from '../shapes/common';
import { Accepts, Has, MayHave, Needs } from '../shapes/field';
import * as is from '../shapes/rules';

type Format = (typeof IMAGE_FORMATS)[number];

const format = is.oneOf(IMAGE_FORMATS);
const firmware = is.oneOf(FIRMWARES);
const checksum = is.matching(
  /^((sha256:)?[0-9a-fA-F]{64}|(sha512:)?[0-9a-fA-F]{128})$/,
  135,
  'a SHA-256 or SHA-512 in hex, with or without "sha256:" or "sha512:"',
);

export class UploadQuery extends ProjectQuery {
  @Accepts(format, 'Told from the bytes by default') readonly format?: Format;
  @Accepts(firmware, 'What its guests boot with: that of the image which it replaces, or `bios`')
  readonly firmware?: Firmware;
  @Accepts(checksum, 'The upload is refused unless it has this') readonly checksum?: string;
  @Accepts(is.flag, 'Replace an image of that name which has other content') readonly replace?: boolean;
}

export class ImageListQuery extends ProjectListQuery {
  @Accepts(is.flag, 'Also those that other projects share') readonly shared?: boolean;
}

export class ChangeImageRequest {
  @Accepts(is.text(1024), 'For people') readonly description?: string;
  @Accepts(firmware, 'What new guests boot with, unless they ask otherwise') readonly firmware?: Firmware;
  @Accepts(is.flag, 'Any project may boot from it. For admins') readonly shared?: boolean;
  @Accepts(is.orNull(is.integer(1, 2 ** 30)), 'The least default `maxMemoryMiB` of its guests, until it is replaced')
  readonly maxMemoryMiB?: number | null;
}

export class CreateImageRequest {
  @Accepts(is.text(1024), 'For people') readonly description?: string;
  @Needs(is.name, 'Unique in the project') readonly name!: string;
  @Accepts(
    is.matching(/^https?:\/\/\S+$/i, 4096, 'an http or https URL'),
    'Where the gateway fetches it from, for admins. This or `instance` is needed',
  )
  readonly url?: string;
  @Accepts(checksum, 'Needed with `url`') readonly checksum?: string;
  @Accepts(format, 'Told from the bytes by default') readonly format?: Format;
  @Accepts(firmware, "What its guests boot with: the instance's, or `bios`") readonly firmware?: Firmware;
  @Accepts(is.ref, 'The stopped instance whose root disk it is made from') readonly instance?: string;
}

export class CopyImageRequest {
  @Needs(is.name, 'The name of the copy') readonly name!: string;
}

export class ImageMachineView {
  @Has(is.oneOf(SYSTEMS), 'What it runs') readonly os!: System;
  @Has(is.oneOf(DISK_BUSES), 'The bus of its disks') readonly diskBus!: DiskBus;
  @Has(is.oneOf(NIC_MODELS), 'The model of its NICs') readonly nicModel!: NicModel;
  @Has(is.flag, 'It had Secure Boot') readonly secureBoot!: boolean;
  @Has(is.flag, 'It had a TPM') readonly tpm!: boolean;
  @Has(is.orNull(is.anyText), 'The time zone that its hardware clock was given') readonly clockZone!: string | null;
}

export class BlobView {
  @Has(is.anyText, '`sha256:` and the hash of its bytes') readonly digest!: string;
  @Has(is.count, 'The size of its file') readonly sizeBytes!: number;
  @Has(is.count, 'The size of the disk that it holds') readonly virtualMiB!: number;
}

export class ImageView extends BlobView {
  @Has(is.anyText, 'Random, and never used again') readonly id!: string;
  @Has(is.anyText, 'Its name') readonly name!: string;
  @Has(is.anyText, 'Its project') readonly project!: string;
  @Has(format, 'What it came as. A disk is kept as qcow2, and an `iso` as it is') readonly format!: Format;
  @Has(firmware, 'What its guests boot with, unless they ask otherwise') readonly firmware!: Firmware;
  @MayHave(is.count, 'The least default `maxMemoryMiB` of its guests') readonly maxMemoryMiB?: number;
  @MayHave(is.shaped(ImageMachineView), 'Of the instance that it was made from. Its guests get the same by default')
  readonly machine?: ImageMachineView;
  @Has(is.anyText, 'For people') readonly description!: string;
  @Has(is.flag, 'Any project may boot from it') readonly shared!: boolean;
  @Has(is.time, 'When the name was made') readonly createdAt!: string;
}

export class ImageList extends Page {
  @Has(is.listOf(is.shaped(ImageView)), 'The images') readonly items!: readonly ImageView[];
}
