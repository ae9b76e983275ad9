import { Page } from './common';
import { Has } from './field';
import * as is from './kinds';

export class ImageView {
  @Has(is.anyText, 'Random, and never used again') readonly id!: string;
  @Has(is.anyText, 'Its name') readonly name!: string;
  @Has(is.anyText, 'Its project') readonly project!: string;
  @Has(is.anyText, '`sha256:` and the hash of its bytes') readonly digest!: string;
  @Has(is.count, 'The size of its file') readonly sizeBytes!: number;
  @Has(is.time, 'When the name was made') readonly createdAt!: string;
}

export class ImageList extends Page {
  @Has(is.listOf(is.shaped(ImageView)), 'The images') readonly items!: readonly ImageView[];
}
