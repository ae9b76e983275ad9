import { FOLLOWERS, type Follower } from '../followers';
import { Has, MayHave } from './field';
import * as is from './kinds';

const follower = is.oneOf(FOLLOWERS);

export class RebuildRequest {
  @MayHave(is.listOf(follower, FOLLOWERS.length, 1), 'What to make again from the log; all by default')
  readonly followers?: readonly Follower[];
}

export class FollowerView {
  @Has(follower, 'Something that is derived from the log') readonly name!: Follower;
  @Has(is.count, 'How far it has come') readonly position!: number;
}

export class AdminStatusView {
  @Has(is.count, 'The end of the log') readonly position!: number;
  @Has(is.listOf(is.shaped(FollowerView)), 'Each follower') readonly followers!: readonly FollowerView[];
  @Has(is.orNull(is.count), "How far this gateway's verification has come, if one is under way")
  readonly verifying!: number | null;
}

export class FindingView {
  @Has(is.anyText, 'The check that failed') readonly check!: string;
  @Has(is.orNull(is.count), 'The event at fault, if one is') readonly position!: number | null;
  @Has(is.anyText, 'What is wrong') readonly detail!: string;
}

export class VerificationView {
  @Has(is.flag, 'Nothing was found') readonly ok!: boolean;
  @Has(is.count, 'How far the log was replayed') readonly position!: number;
  @Has(is.listOf(is.shaped(FindingView)), 'Up to 20 for each check') readonly findings!: readonly FindingView[];
  @Has(is.count, 'How many more there are') readonly omitted!: number;
}
