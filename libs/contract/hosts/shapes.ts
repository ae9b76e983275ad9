import { OmitType } from '@nestjs/swagger';
import { HOST_STATES, type HostState, type LabelEdits, type Labels, type ReasonCode } from '#libs/domain';
import { NatsAccess } from '../access/shapes';
import { Accepts, Has, MayHave, Needs } from '../shapes/field';
import * as is from '../shapes/rules';
import { AsOf, PageAsOf } from '../history/shapes';

const role = is.matching(/^(\*|~?[A-Za-z0-9][\w.:/-]*)$/, 129, '"*", a role, or "~" and a role');
const projects = is.orNull(is.listOf(is.ref, 1000));

export class ChangeHostRequest {
  @Accepts(is.listOf(role, 64), '`["*"]` by default; `~ROLE` excludes one from `*`') readonly roles?: readonly string[];
  @Accepts(is.orNull(is.word), 'Hosts whose CPUs are alike share a pool') readonly cpuPool?: string | null;
  @Accepts(
    is.labelEdits,
    'A merge patch keeps those that it does not name, and null removes one. Plain JSON gives the whole set',
  )
  readonly labels?: LabelEdits | null;
  @Accepts(projects, 'Reserves it for these; null for any. What is on it already stays')
  readonly projects?: readonly string[] | null;
}

export class RegisterHostRequest extends OmitType(ChangeHostRequest, ['labels']) {
  @Accepts(is.labels, 'What `hostLabels` match') readonly labels?: Labels;
  @Needs(is.name, 'Unique without regard to case') readonly name!: string;
}

export class JoinRequest {
  @Needs(is.text(4096), 'The join token') readonly token!: string;
  @Accepts(is.text(4096), 'The token from an earlier join. It is needed while the host has runs')
  readonly previous?: string;
}

export class DrainRequest {
  @Accepts(is.flag, 'Stop what cannot move') readonly stop?: boolean;
}

export class BlockedView {
  @Has(is.anyText, "The instance's name") readonly instance!: string;
  @Has(is.anyText, 'Its project') readonly project!: string;
  @Has(is.anyText, 'Why it cannot move') readonly reason!: string;
  @Has(is.reasonCode, 'The code of `reason`') readonly reasonCode!: ReasonCode;
}

export class DrainView {
  @Has(
    is.oneOf(['draining', 'blocked', 'drained']),
    '`blocked` once all that is left cannot move. It goes on as soon as something can',
  )
  readonly state!: 'draining' | 'blocked' | 'drained';
  @Has(is.count, 'How many instances it had when the drain began') readonly total!: number;
  @Has(is.count, 'How many it still has') readonly remaining!: number;
  @Has(is.count, 'Of the total, how many are on other hosts now') readonly moved!: number;
  @Has(is.count, 'Of the total, how many run nowhere now') readonly stopped!: number;
  @Has(is.count, 'How many instances that do not run have their local disks here') readonly disksLeft!: number;
  @Has(is.listOf(is.shaped(BlockedView)), 'What cannot move') readonly blocked!: readonly BlockedView[];
}

export class HostView extends AsOf {
  @Has(is.anyText, 'Random, and never used again') readonly id!: string;
  @Has(is.anyText, 'Its name') readonly name!: string;
  @Has(is.oneOf(HOST_STATES), 'Only a host that is `up` gets instances') readonly state!: HostState;
  @Has(is.flag, 'It takes no new instances') readonly cordoned!: boolean;
  @Has(is.orNull(is.shaped(DrainView)), 'From a drain until it is uncordoned') readonly drain!: DrainView | null;
  @Has(is.flag, 'It is shutting down or, if it is not `up`, was shut down. It takes no new instances until it is back')
  readonly shuttingDown!: boolean;
  @Has(is.flag, 'Its last report is overdue') readonly stale!: boolean;
  @Has(is.orNull(is.anyText), 'While it is down, what its fence waits for') readonly fence!: string | null;
  @Has(is.orNull(is.anyText), 'Why it takes no `ha` instances, if it says') readonly fencingFault!: string | null;
  @Has(is.orNull(is.anyText), 'Why it cannot use its shared storage just now') readonly storageFault!: string | null;
  @Has(is.count, 'Its own cores; 0 until it reports') readonly cores!: number;
  @Has(is.number(0, 1024), 'Virtual cores that it takes for each of its own') readonly coreRatio!: number;
  @Has(is.count, 'Memory for guests; 0 until it reports') readonly memoryMiB!: number;
  @Has(is.count, 'Virtual cores that its runs hold') readonly usedCores!: number;
  @Has(is.count, 'Memory that its runs hold') readonly usedMemoryMiB!: number;
  @Has(is.orNull(is.count), 'Free space for local disks, to within a twentieth') readonly diskFreeMiB!: number | null;
  @Has(is.orNull(is.count), 'The same for shared storage') readonly sharedFreeMiB!: number | null;
  @Has(is.listOf(is.anyText), 'The bridges that it can put guests on') readonly bridges!: readonly string[];
  @Has(is.count, 'How many runs it holds') readonly instances!: number;
  @Has(is.listOf(role), 'The roles that it takes') readonly roles!: readonly string[];
  @Has(is.orNull(is.anyText), 'Its CPU pool') readonly cpuPool!: string | null;
  @Has(is.labels, 'Its labels') readonly labels!: Labels;
  @Has(projects, 'The projects that it is reserved for, or null') readonly projects!: readonly string[] | null;
  @Has(is.listOf(is.anyText), 'The drivers of its agent') readonly drivers!: readonly string[];
  @Has(is.listOf(is.anyText), 'Such as `shared-storage`') readonly features!: readonly string[];
  @Has(is.orNull(is.anyText), '`kvm`, `emulated` or `simulated`') readonly accelerator!: string | null;
  @Has(is.orNull(is.anyText), 'What tells its processor from unlike ones') readonly processor!: string | null;
  @Has(is.listOf(is.anyText), 'The CPU models that it offers, best first') readonly cpuModels!: readonly string[];
  @Has(is.orNull(is.anyText), 'Its architecture') readonly arch!: string | null;
  @Has(is.orNull(is.anyText), 'The version of its agent') readonly version!: string | null;
  @Has(is.time, 'When it was registered') readonly createdAt!: string;
}

export class InvitedHostView extends HostView {
  @MayHave(is.anyText, 'Works once, within 24 hours. A retry does not show it again') readonly joinToken?: string;
}

export class HostList extends PageAsOf {
  @Has(is.listOf(is.shaped(HostView)), 'The hosts, in order of registration') readonly items!: readonly HostView[];
}

export class JoinView {
  @Has(is.anyText, "The host's name, which ends its subjects") readonly name!: string;
  @Has(is.shaped(NatsAccess), 'For its own heartbeats, orders and calls') readonly nats!: NatsAccess;
  @Has(is.anyText, "A bearer token for its guests' images, disks and hooks, and nothing else") readonly token!: string;
}
