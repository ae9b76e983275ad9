import type { ReasonCode } from '#libs/domain';
import { Accepts, Has, Needs } from '../shapes/field';
import * as is from '../shapes/rules';

const mac = is.matching(/^([0-9A-Fa-f]{2}[:-]){5}[0-9A-Fa-f]{2}$/, 17, 'a MAC address, such as 52:54:00:12:34:56');

export class DiskShape {
  @Needs(is.diskName, 'The guest sees it as its serial number')
  readonly name!: string;
  @Needs(is.diskMiB, 'Space is taken as it is written') readonly sizeMiB!: number;
}

/** A template is shown as it was given, and programs count on a size there. */
export class TemplateDisk extends DiskShape {
  @Accepts(is.ref, 'What it starts from. Without one it is blank') readonly image?: string;
}

export class DiskRequest {
  @Needs(is.diskName, 'The guest sees it as its serial number') readonly name!: string;
  @Accepts(is.diskMiB, 'Needed, unless it has an image. Space is taken as it is written') readonly sizeMiB?: number;
  @Accepts(is.ref, 'What it starts from. Without one it is blank') readonly image?: string;
}

export class NicRequest {
  @Accepts(is.ref, '`default` by default') readonly network?: string;
  @Accepts(mac, 'Handed out by default') readonly mac?: string;
  @Accepts(is.orNull(is.ipv4), 'Handed out by default, on a network with a `cidr`') readonly address?: string | null;
}

export class NicView {
  @Has(is.anyText, 'Its network') readonly network!: string;
  @Has(mac, 'Its own for life') readonly mac!: string;
  @Has(is.orNull(is.ipv4), 'Its own for life; null where DHCP decides') readonly address!: string | null;
}

export class PendingChangeView {
  @Has(is.anyText, 'A field of the instance, such as `memoryMiB`') readonly field!: string;
  @Has(is.anything, 'What the guest has') readonly applied!: unknown;
  @Has(is.anything, 'What it will get') readonly wanted!: unknown;
  @Has(is.anyText, 'What the change waits for') readonly reason!: string;
  @Has(is.reasonCode, 'The code of `reason`. `change-under-way` ends by itself') readonly reasonCode!: ReasonCode;
}

export class MigrationView {
  @Has(is.anyText, 'The target host') readonly to!: string;
  @Has(is.oneOf(['queued', 'preparing', 'sending']), 'How far it has come') readonly phase!: string;
  @Has(is.orNull(is.number(0, 100)), 'How much has been sent') readonly percent!: number | null;
}

export class ProgressView {
  @Has(is.anyText, 'The step that its host is at, such as "fetching an image"') readonly doing!: string;
  @Has(is.count, 'How far that step is') readonly doneBytes!: number;
  @Has(is.orNull(is.count), 'Where that step ends, if that is known') readonly totalBytes!: number | null;
}

export class PollView {
  @Has(is.anyText, 'What the last good poll found') readonly status!: string;
  @Has(is.orNull(is.anyText), 'Why the last poll failed, if it did') readonly error!: string | null;
  @Has(is.orNull(is.time), 'With an error: when a poll last worked') readonly lastGoodAt!: string | null;
}

export class MemberView {
  @Has(is.count, 'Its own number in the group; 0 for one that the group took in') readonly sequence!: number;
  @Has(is.flag, "It was made from another template or flavor than the group's") readonly outdated!: boolean;
  @Has(is.flag, 'It is running, and passes any checks') readonly healthy!: boolean;
  @Has(is.orNull(is.anyText), 'Why it is not healthy, or that it is being drained') readonly reason!: string | null;
  @Has(is.orNull(is.reasonCode), 'The code of `reason`') readonly reasonCode!: ReasonCode | null;
}
