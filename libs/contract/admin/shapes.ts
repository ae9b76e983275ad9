import { FOLLOWERS, type Follower } from './followers';
import { Accepts, Has } from '../shapes/field';
import * as is from '../shapes/rules';

const follower = is.oneOf(FOLLOWERS);

export class RebuildRequest {
  @Accepts(is.listOf(follower, FOLLOWERS.length, 1), 'What to make again from the log; all by default')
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

export class ClockView {
  @Has(is.time, 'The time that an event would get now') readonly log!: string;
  @Has(is.time, "The wall clock of the cluster-manager's machine") readonly manager!: string;
  @Has(is.flag, 'They are within 2 s of each other') readonly agree!: boolean;
  @Has(is.flag, "The log's time stands still until that clock gets there, as an admin asked") readonly waits!: boolean;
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

export class DurabilityView {
  @Has(is.flag, 'The setting `fsync`') readonly fsync!: boolean;
  @Has(is.flag, 'The setting `full_page_writes`') readonly fullPageWrites!: boolean;
  @Has(is.anyText, 'The setting `synchronous_commit`') readonly synchronousCommit!: string;
  @Has(is.flag, '`synchronous_standby_names` is set') readonly awaitsStandby!: boolean;
  @Has(is.count, 'How many standbys are connected') readonly standbys!: number;
}

export class DiagnosisView {
  @Has(is.anyText, 'The version of the cluster-manager') readonly version!: string;
  @Has(is.flag, 'The log was restored, and waits for its hosts') readonly recovering!: boolean;
  @Has(is.orNull(is.anyText), 'The id of the shared folder, if there is one') readonly storage!: string | null;
  @Has(is.flag, 'This gateway hears a host-monitor') readonly monitorHeard!: boolean;
  @Has(is.orNull(is.anyText), 'Why that monitor could fence no host') readonly storageFault!: string | null;
  @Has(is.orNull(is.anyText), 'Why NATS may still admit revoked logins') readonly revocationFault!: string | null;
  @Has(is.orNull(is.shaped(DurabilityView)), 'Null if Postgres does not answer')
  readonly postgres!: DurabilityView | null;
  @Has(is.listOf(is.anyText), 'Hosts that are up, and that this gateway cannot connect to')
  readonly unreachableHosts!: readonly string[];
  @Has(is.orNull(is.anyText), 'Why it cannot, for the first of them') readonly reachFault!: string | null;
}
