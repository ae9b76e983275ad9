import type { ReasonCode } from '#libs/domain';
import { Page } from '../shapes/common';
import { Accepts, Has } from '../shapes/field';
import * as is from '../shapes/rules';

export class ForecastRequest {
  @Accepts(is.listOf(is.ref, 1000), 'The hosts that die together. With none, each host dies alone in turn')
  readonly hosts?: readonly string[];
}

class GuestOfHost {
  @Has(is.anyText, "The instance's name") readonly instance!: string;
  @Has(is.anyText, 'Its project') readonly project!: string;
  @Has(is.anyText, 'The host that it is on') readonly from!: string;
}

export class MoveView extends GuestOfHost {
  @Has(is.anyText, 'Where it would start again') readonly to!: string;
}

export class StrandedView extends GuestOfHost {
  @Has(is.anyText, 'Why it would not start again') readonly reason!: string;
  @Has(is.reasonCode, 'The code of `reason`') readonly reasonCode!: ReasonCode;
}

export class UnprotectedView extends StrandedView {
  @Has(is.orNull(is.anyText), 'The group that would make a new member in its place')
  readonly replacedBy!: string | null;
}

export class ForecastView {
  @Has(is.flag, 'Every `ha` instance would start again, with no help') readonly survives!: boolean;
  @Has(is.listOf(is.shaped(MoveView)), 'In the order of placing. Empty if no host is named')
  readonly moves!: readonly MoveView[];
  @Has(is.listOf(is.shaped(StrandedView)), 'The `ha` instances that no host could take')
  readonly broken!: readonly StrandedView[];
  @Has(
    is.listOf(is.shaped(UnprotectedView)),
    'Those that do not fail over. If no host is named, those of them with `ha`',
  )
  readonly unprotected!: readonly UnprotectedView[];
  @Has(is.orNull(is.anyText), "Why the moves would wait for an operator's fence") readonly needsOperator!:
    string | null;
}

export class ProtectionView {
  @Has(is.anyText, "The instance's name") readonly instance!: string;
  @Has(is.anyText, 'Its project') readonly project!: string;
  @Has(is.orNull(is.anyText), 'The host of its run') readonly host!: string | null;
  @Has(is.flag, 'If that host died now, it would start again elsewhere') readonly protected!: boolean;
  @Has(is.orNull(is.anyText), 'Why not') readonly reason!: string | null;
  @Has(is.orNull(is.reasonCode), 'The code of `reason`') readonly reasonCode!: ReasonCode | null;
}

export class ProtectionList extends Page {
  @Has(is.listOf(is.shaped(ProtectionView)), 'One for each `ha` instance') readonly items!: readonly ProtectionView[];
}
