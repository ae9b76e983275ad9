import { ProjectQuery } from '../shapes/common';
import { Accepts, Has, Needs } from '../shapes/field';
import * as is from '../shapes/rules';

const guestPath = is.matching(/^(\/|[A-Za-z]:[\\/])[^\0]*$/, 4096, 'an absolute path, such as /etc/hosts or C:\\a.txt');
const fileName = is.matching(/^(?!\.\.?$)[^\0/\\]+$/, 255, "a file's name, with no slash");
const mode = is.matching(/^0?[0-7]{3}$/, 4, 'three octal digits, such as 644');

export class PullQuery extends ProjectQuery {
  @Needs(guestPath, 'As the guest sees it') readonly path!: string;
}

export class PushQuery extends PullQuery {
  @Accepts(fileName, "The file's name, if `path` is a folder") readonly name?: string;
  @Accepts(mode, 'By default that of the file which it replaces, or else 644') readonly mode?: string;
}

export class GuestFileView {
  @Has(is.anyText, 'Where it is in the guest') readonly path!: string;
  @Has(is.count, 'Its size') readonly sizeBytes!: number;
  @Has(mode, 'In octal. It means nothing to Windows') readonly mode!: string;
}
