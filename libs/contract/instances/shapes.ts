import assert from 'node:assert';
import {
  type CdromRequest,
  DRIVERS,
  type Firmware,
  FIRMWARES,
  type Hints,
  INSTANCE_STATES,
  type InstanceState,
  type LabelEdits,
  type Labels,
  MAX_COUNT,
  MODEL_PATTERN,
  PROTOCOLS,
  type ReasonCode,
} from '#libs/domain';
import {
  BOOT_DEVICES,
  type BootDevice,
  MAX_CDROMS,
  DISK_BUSES,
  type DiskBus,
  type FieldName,
  FIELDS,
  type InstanceSpec,
  NIC_MODELS,
  type NicModel,
  type System,
  SYSTEMS,
} from '#libs/instance-fields';
import { AsOf, PageAsOf } from '../history/shapes';
import { ProjectListQuery, ProjectQuery } from '../shapes/common';
import { Accepts, fieldsOf, Has, MayHave, Needs, type Rule } from '../shapes/field';
import * as is from '../shapes/rules';
import { AS_REQUESTED } from './as-requested';
import {
  DiskRequest,
  DiskShape,
  MemberView,
  MigrationView,
  NicRequest,
  NicView,
  PendingChangeView,
  PollView,
  ProgressView,
  TemplateDisk,
} from './part-shapes';

const cores = is.integer(1, 65_536);
const memoryMiB = is.integer(1, 2 ** 30);
const priority = is.integer(-1_000_000, 1_000_000);
const state = is.oneOf(INSTANCE_STATES);
const hints = is.mapOf(is.text(128), is.scalar);

export class ForwardRequest {
  @Needs(is.integer(1, 65_535), 'The port in the guest') readonly guestPort!: number;
  @Accepts(is.orNull(is.integer(0, 65_535)), 'The port on its host; any free one by default') readonly hostPort?:
    number | null;
  @Accepts(is.oneOf(PROTOCOLS), 'tcp by default') readonly protocol?: (typeof PROTOCOLS)[number];
}

const cpu = is.matching(MODEL_PATTERN, 64, 'host, or the name of a CPU model, such as Skylake-Server-v4');

const heldImage = is.mapOf(is.oneOf(['image']), is.orNull(is.ref), 1);

const cdrom: Rule = {
  schema: { anyOf: [is.ref.schema, heldImage.schema, { type: 'null' }] },
  expected: "an image's name or id, or null for an empty drive",
  test: (value) => value === null || is.ref.test(value) || heldImage.test(value),
};

/** A change may name any of these. */
class InstanceFields {
  @Accepts(cores, '1 by default. More are added while it runs, and fewer wait for its next boot')
  readonly cores?: number;
  @Accepts(memoryMiB, '256 by default. More is added while it runs, and less waits for its next boot')
  readonly memoryMiB?: number;
  @Accepts(is.orNull(cores), 'The most cores that it can be given while it runs') readonly maxCores?: number | null;
  @Accepts(is.orNull(memoryMiB), 'The most memory that it can be given while it runs')
  readonly maxMemoryMiB?: number | null;
  @Accepts(is.oneOf(SYSTEMS), 'What it runs, which picks the defaults of its hardware; `linux` by default')
  readonly os?: System;
  @Accepts(is.orNull(is.text(64)), "The time zone of its hardware clock; UTC, or its first host's for `windows`")
  readonly clockZone?: string | null;
  @Accepts(is.oneOf(DISK_BUSES), 'The bus of its disks; by `os`, by default') readonly diskBus?: DiskBus;
  @Accepts(is.oneOf(NIC_MODELS), 'The model of its NICs; by `os`, by default') readonly nicModel?: NicModel;
  @Accepts(
    is.listOf(is.oneOf(BOOT_DEVICES), BOOT_DEVICES.length, 1),
    'What to boot from; its disk, then a CD, by default',
  )
  readonly bootOrder?: readonly BootDevice[];
  @Accepts(is.listOf(cdrom, MAX_CDROMS), 'All its CD drives: for each an ISO, or null. Discs change at any time')
  readonly cdroms?: readonly CdromRequest[];
  @Accepts(is.flag, 'Give it the NoCloud disk. On by default, unless it has no image, user data or SSH keys')
  readonly cloudInit?: boolean;
  @Accepts(is.flag, 'Boot just signed systems. It needs `firmware` `uefi`') readonly secureBoot?: boolean;
  @Accepts(is.flag, 'Give it a TPM 2.0. It needs `firmware` `uefi`') readonly tpm?: boolean;
  @Accepts(is.diskMiB, "The root disk; its image's size by default. Once made, it only grows")
  readonly diskMiB?: number;
  @Accepts(is.listOf(is.shaped(DiskRequest), 8), 'Extra disks. A change adds or resizes those that it names')
  readonly disks?: readonly DiskRequest[];
  @Accepts(
    is.listOf(is.shaped(ForwardRequest), 32),
    'All the ports to reach it by. They change only while there is no run',
  )
  readonly forwards?: readonly ForwardRequest[];
  @Accepts(is.oneOf(FIRMWARES), "Its image's by default. It changes only while there is no run")
  readonly firmware?: Firmware;
  @Accepts(
    is.orNull(cpu),
    'A model, or `host`. By default the best that its CPU pool offers. It changes only while there is no run',
  )
  readonly cpu?: string | null;
  @Accepts(priority, 'Higher is placed sooner; 0 by default') readonly priority?: number;
  @Accepts(is.flag, 'Start again elsewhere if its host dies; needs shared storage') readonly ha?: boolean;
  @Accepts(is.flag, "Start again after a crash or its host's reboot; on by default") readonly autostart?: boolean;
  @Accepts(is.flag, 'Try a failover again as room appears; on by default') readonly retryBroken?: boolean;
  @Accepts(is.flag, 'Let a failover leave the CPU pool') readonly anyCpu?: boolean;
  @Accepts(is.flag, 'Refuse to be destroyed or reverted') readonly protected?: boolean;
  @Accepts(is.orNull(is.text(128)), "When to take snapshots, in cron's five fields") readonly snapshotSchedule?:
    string | null;
  @Accepts(is.text(64), 'The time zone of that schedule; UTC by default') readonly snapshotZone?: string;
  @Accepts(is.integer(1, 28), 'How many scheduled snapshots to keep; 7 by default') readonly snapshotKeep?: number;
  @Accepts(is.orNull(is.ref), 'Needed unless it has `cdroms` and `diskMiB`, or `driver` is `sim`') readonly image?:
    string | null;
  @Accepts(is.oneOf(DRIVERS), '`qemu` by default; `sim` boots nothing') readonly driver?: string;
  @Accepts(is.word, 'The role that its host must take; `vm` by default') readonly role?: string;
  @Accepts(is.orNull(is.ref), 'Run on this host alone') readonly host?: string | null;
  @Accepts(is.orNull(is.text(128)), 'Instances with the same key never share a host') readonly apart?: string | null;
  @Accepts(is.ref, 'The pool for its disks: `local` by default, `shared` with `ha`') readonly storage?: string;
  @Accepts(is.listOf(is.shaped(NicRequest), 8), 'One on the network `default`, by default')
  readonly nics?: readonly NicRequest[];
  @Accepts(is.listOf(is.sshKey, 16), 'Given to the guest through NoCloud') readonly sshKeys?: readonly string[];
  @Accepts(is.flag, 'Never poll it for its addresses and status') readonly manual?: boolean;
  @Accepts(is.text(65_536), 'Given to the guest through NoCloud, and never shown again') readonly userData?: string;
}

export class ChangeInstanceRequest extends InstanceFields {
  @Accepts(
    is.labelEdits,
    'A merge patch keeps those that it does not name, and null removes one. Plain JSON gives the whole set',
  )
  readonly labels?: LabelEdits | null;
  @Accepts(is.labelEdits, 'Labels that its host must have, edited like `labels`')
  readonly hostLabels?: LabelEdits | null;
  @Accepts(is.orNull(is.mapOf(is.text(128), is.orNull(is.scalar))), 'Edited like `labels`')
  readonly hints?: Readonly<Record<string, Hints[string] | null>> | null;
  @Accepts(is.listOf(is.text(128), 8), 'Extra disks to put in the trash. One with `keep` is only detached')
  readonly removeDisks?: readonly string[];
  @Accepts(is.listOf(is.shaped(NicRequest), 8), 'NICs to add after those that it has')
  readonly addNics?: readonly NicRequest[];
  @Accepts(is.listOf(is.text(128), 8), 'NICs to remove, each by its MAC or its network')
  readonly removeNics?: readonly string[];
}

class NewInstanceFields extends InstanceFields {
  @Accepts(is.labels, 'Yours, to filter lists by') readonly labels?: Labels;
  @Accepts(is.labels, 'Labels that its host must have') readonly hostLabels?: Labels;
  @Accepts(hints, 'Free-form. Keys that start with `__` are dropped') readonly hints?: Hints;
}

export class InstanceTemplate extends NewInstanceFields {
  @Accepts(is.listOf(is.shaped(TemplateDisk), 8), 'Extra disks') override readonly disks?: readonly TemplateDisk[];
}

export class CreateInstanceRequest extends NewInstanceFields {
  @Needs(is.name, 'Unique in the project, without regard to case') readonly name!: string;
  @Accepts(is.integer(1, MAX_COUNT), 'Make NAME-1 to NAME-N, all or none') readonly count?: number;
}

export class StopRequest {
  @Accepts(is.flag, 'Kill it at once') readonly force?: boolean;
}

export class MigrateRequest {
  @Accepts(is.ref, "Where to; the scheduler's choice by default. Naming one moves a pin too") readonly host?: string;
  @Accepts(is.ref, 'Move its disks to this pool on the way') readonly storage?: string;
}

export class BulkRequest {
  @Accepts(
    is.matching(/^[\w.*?-]+$/, 128, 'a name, in which * and ? stand for any characters and any one'),
    'Those whose name matches',
  )
  readonly name?: string;
  @Accepts(is.labels, 'Those that have all these labels. This or `name` is needed') readonly labels?: Labels;
}

export class BulkStopRequest extends BulkRequest {
  @Accepts(is.flag, 'Kill them at once') readonly force?: boolean;
}

export class MonitorRequest {
  @Accepts(is.word, 'A QMP command, such as `query-status`') readonly execute?: string;
  @Accepts(is.word, 'Another name for `execute`') readonly command?: string;
  @Accepts(is.shallowObject, 'Its arguments') readonly arguments?: Readonly<Record<string, unknown>>;
}

export class MonitorView {
  @Has(is.anything, "QEMU's answer") readonly return!: unknown;
}

export class ImportQuery extends ProjectQuery {
  @Accepts(is.name, 'Another name than the one that it was exported with') readonly name?: string;
}

export class ExecRequest {
  @Needs(is.listOf(is.text(65_536), 1024, 1), 'The program and its arguments; no shell reads them')
  readonly command!: readonly string[];
  @Accepts(is.integer(1, 600), 'How long to wait, boot included; 60 by default') readonly timeoutSeconds?: number;
  @Accepts(is.anyText, 'Its standard input, of at most 8 MiB') readonly stdin?: string;
  @Accepts(is.oneOf(['utf8', 'base64']), 'Of `stdin`, and of `stdout` and `stderr` in the answer; utf8 by default')
  readonly encoding?: 'utf8' | 'base64';
}

export class InstanceQuery extends ProjectQuery {
  @Accepts(is.commaListOf(state), 'Answer once it is in this state, or one of these')
  readonly wait?: readonly InstanceState[];
  @Accepts(is.number(0, 3600), 'Answer anyway after this many seconds; 60 by default') readonly timeout?: number;
  @Accepts(is.positionOrTime, 'Answer as of this position in the log, or this time') readonly at?: string;
}

export class ExplainQuery extends ProjectQuery {
  @Accepts(is.flag, 'As targets of a migration that names them, and not for a start') readonly migration?: boolean;
}

export class InstanceListQuery extends ProjectListQuery {
  @Accepts(state, 'Only in this state. Destroyed ones are listed only this way') readonly state?: InstanceState;
  @Accepts(is.ref, 'Only on this host') readonly host?: string;
  @Accepts(is.ref, 'Only the members of this group') readonly group?: string;
  @Accepts(is.listOf(is.matching(/^[^=]+=/, 512, 'KEY=VALUE'), 64), 'Only with this label, as KEY=VALUE')
  readonly label?: readonly string[];
  @Accepts(is.positionOrTime, 'Answer as of this position in the log, or this time') readonly at?: string;
}

export class ForwardView {
  @Has(is.count, 'The port in the guest') readonly guestPort!: number;
  @Has(is.orNull(is.count), 'Null while the host has yet to pick one') readonly hostPort!: number | null;
  @Has(is.oneOf(PROTOCOLS), 'The protocol') readonly protocol!: (typeof PROTOCOLS)[number];
  @Has(is.orNull(is.anyText), 'Where it listens, while the guest runs') readonly hostAddress!: string | null;
}

export class HardwareView {
  @Has(is.count, '1 for a guest that drover 0.1.0 or another agent booted, which chose the rest')
  readonly version!: number;
  @Has(is.orNull(is.anyText), "QEMU's machine type") readonly machine!: string | null;
  @Has(is.orNull(is.anyText), 'The CPU model, or `host`') readonly cpu!: string | null;
  @Has(is.orNull(is.anyText), 'The display adapter') readonly display!: string | null;
  @Has(is.labels, "The PCI address of each device, or a disk's port, such as `sata:0`") readonly devices!: Labels;
  @MayHave(is.count, 'The most cores that it can be given before it boots again') readonly maxCores?: number;
  @MayHave(is.count, 'The same for memory') readonly maxMemoryMiB?: number;
  @MayHave(is.listOf(is.anyText), 'Its Hyper-V enlightenments') readonly hyperv?: readonly string[];
  @MayHave(is.anyText, 'The time zone that its hardware clock keeps. Without it, that is UTC')
  readonly clockZone?: string;
}

class InstanceViewHead extends AsOf {
  @Has(is.anyText, 'Random, and never used again') readonly id!: string;
  @Has(is.anyText, 'Its SMBIOS UUID, which an import keeps') readonly uuid!: string;
  @Has(is.anyText, 'Its name') readonly name!: string;
  @Has(is.anyText, 'Its project') readonly project!: string;
  @MayHave(is.anyText, "That project's id, by which its past opens once it is deleted") readonly projectId?: string;
  @Has(is.anyText, 'Who created it') readonly user!: string;
  @Has(state, 'Where it stands') readonly state!: InstanceState;
  @Has(is.orNull(is.anyText), 'What it waits for, or why it is not running') readonly reason!: string | null;
  @Has(is.orNull(is.reasonCode), 'The code of `reason`') readonly reasonCode!: ReasonCode | null;
  @Has(is.orNull(is.anyText), 'The host of its run') readonly host!: string | null;
  @Has(is.orNull(is.anyText), 'The id of its run, new at each start') readonly run!: string | null;
  @Has(is.flag, "Its host's last report is overdue") readonly stale!: boolean;
  @Has(is.listOf(is.anyText), 'As its host reports them') readonly addresses!: readonly string[];
  @Has(is.orNull(is.anyText), 'The group that it belongs to') readonly group!: string | null;
  @Has(is.orNull(is.anyText), 'Its logical id in that group') readonly logicalId!: string | null;
  @Has(is.orNull(is.shaped(MemberView)), 'How it stands in that group') readonly member!: MemberView | null;
  @Has(is.time, 'When it was created') readonly createdAt!: string;
  @Has(cores, 'Virtual cores') readonly cores!: number;
  @Has(memoryMiB, 'Memory') readonly memoryMiB!: number;
  @Has(is.anyText, '`qemu`, or `sim` if it is only simulated') readonly driver!: string;
  @Has(is.orNull(is.anyText), 'The image that it was made from') readonly image!: string | null;
  @Has(is.orNull(is.anyText), "That image's digest at the time") readonly imageDigest!: string | null;
  @Has(is.anyText, 'The pool of its root disk') readonly storage!: string;
  @Has(is.orNull(is.anyText), 'The host that holds its local disks') readonly diskHost!: string | null;
  @Has(is.orNull(is.anyText), 'The `host` of its request') readonly pinnedHost!: string | null;
  @Has(is.listOf(is.shaped(ForwardView)), 'Ports to reach it by') readonly forwards!: readonly ForwardView[];
  @Has(is.orNull(is.count), 'The size of its root disk') readonly diskMiB!: number | null;
  @Has(is.listOf(is.shaped(DiskShape)), 'Its extra disks') readonly disks!: readonly DiskShape[];
  @Has(is.listOf(is.orNull(is.anyText)), 'The image in each CD drive') readonly cdroms!: readonly (string | null)[];
  @Has(is.listOf(is.shaped(NicView)), 'With what was handed out') readonly nics!: readonly NicView[];
  @Has(is.orNull(is.shaped(MigrationView)), 'While it is migrating') readonly migration!: MigrationView | null;
  @Has(is.orNull(is.shaped(ProgressView)), 'While a host copies data for it') readonly progress!: ProgressView | null;
  @Has(is.orNull(is.anyText), 'The work under way on its disks, such as `snapshot`') readonly job!: string | null;
  @Has(is.orNull(is.anyText), 'The id of that job') readonly jobId!: string | null;
  @Has(is.orNull(is.shaped(PollView)), 'How asking the guest has gone') readonly poll!: PollView | null;
  @Has(is.oneOf(FIRMWARES), 'As requested') readonly firmware!: Firmware;
  @Has(is.orNull(is.anyText), 'As requested, or as fixed at its first placement') readonly cpu!: string | null;
  @Has(is.orNull(is.shaped(HardwareView)), 'What its latest boot applied') readonly hardware!: HardwareView | null;
  @Has(is.listOf(is.shaped(PendingChangeView)), 'Where its guest does not have yet what the other fields say')
  readonly pendingChanges!: readonly PendingChangeView[];
  @Has(is.listOf(is.anyText), 'As requested') readonly sshKeys!: readonly string[];
  @Has(is.flag, 'As requested') readonly manual!: boolean;
}

/** Adds these fields as the request describes them. Text may have come from a host, which has other limits. */
function withFields<Name extends FieldName & keyof InstanceTemplate>(
  names: readonly Name[],
): new () => InstanceViewHead & Pick<InstanceSpec, Name> {
  class WithFields extends InstanceViewHead {}
  for (const name of names) {
    const rule = FIELDS[name].kind === 'text' ? is.anyText : fieldsOf(InstanceTemplate).get(name)?.rule;
    assert(rule, `InstanceTemplate lacks ${name}`);
    const shown = Has(FIELDS[name].default === null && !rule.test(null) ? is.orNull(rule) : rule, 'As requested');
    Reflect.decorate([shown, Reflect.metadata('design:type', Object)], WithFields.prototype, name);
  }
  return WithFields as never;
}

export class InstanceView extends withFields(AS_REQUESTED) {}

export class InstanceList extends PageAsOf {
  @Has(is.listOf(is.shaped(InstanceView)), 'The instances') readonly items!: readonly InstanceView[];
}

export class HostFitView {
  @Has(is.anyText, "The host's name") readonly host!: string;
  @Has(is.flag, 'Whether it would take the instance') readonly fits!: boolean;
  @Has(is.orNull(is.anyText), 'Every reason why not') readonly reason!: string | null;
  @Has(is.orNull(is.reasonCode), 'The code of `reason`') readonly reasonCode!: ReasonCode | null;
}

export class Explanation {
  @Has(is.listOf(is.shaped(HostFitView)), 'One for each host') readonly hosts!: readonly HostFitView[];
}

export class ExecView {
  @Has(is.integer(-(2 ** 31), 2 ** 32), 'Its exit status, or 128 plus its signal') readonly exitCode!: number;
  @Has(is.anyText, "In the request's `encoding`") readonly stdout!: string;
  @Has(is.anyText, "In the request's `encoding`") readonly stderr!: string;
  @Has(is.flag, 'Either was cut at 256 KiB') readonly truncated!: boolean;
}
