import { AsOf, PageAsOf } from '../history/shapes';
import { Accepts, Has, MayHave, Needs } from '../shapes/field';
import * as is from '../shapes/rules';

const line = (maxLength: number): ReturnType<typeof is.matching> =>
  is.matching(/^[^\0\r\n]+$/, maxLength, `one line of at most ${maxLength} characters`);

const endpoint = is.matching(
  /^https?:\/\/([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?\/?$/,
  256,
  'a URL with no path, such as https://s3.example.com',
);

const URL_HELP = 'The whole path of a folder that every backup-worker has, or `s3://BUCKET/PATH`';

export class S3LoginRequest {
  @Needs(line(256), 'The id of its access key') readonly accessKeyId!: string;
  @Needs(line(256), 'The secret of that key. It is never shown again') readonly secretAccessKey!: string;
}

class StoreOptionsRequest {
  @Accepts(is.orNull(endpoint), "For S3: its server, if not Amazon's") readonly endpoint?: string | null;
  @Accepts(is.orNull(is.matching(/^[\w-]+$/, 64, 'a region, such as eu-west-3')), 'For S3: its region')
  readonly region?: string | null;
  @Accepts(is.shaped(S3LoginRequest), 'Needed for S3') readonly login?: S3LoginRequest;
  @Accepts(is.orNull(is.number(0.1, 100_000)), 'The most that each backup-worker sends to it, or reads from it')
  readonly maxMiBPerSecond?: number | null;
  @Accepts(
    is.orNull(line(128)),
    'When the control plane is backed up to it, as in cron; `0 1 * * *` by default, and null for never',
  )
  readonly controlPlaneSchedule?: string | null;
  @Accepts(line(64), 'The time zone of that schedule; UTC by default') readonly zone?: string;
}

export class ChangeStoreRequest extends StoreOptionsRequest {
  @Accepts(line(1024), 'Where its repository has been moved to') readonly url?: string;
}

export class CreateStoreRequest extends StoreOptionsRequest {
  @Needs(is.name, 'Unique, without regard to case') readonly name!: string;
  @Needs(line(1024), URL_HELP) readonly url!: string;
  @Accepts(
    line(1024),
    "The repository's password. One that exists needs it, and a new one gets a random one by default",
  )
  readonly key?: string;
}

export class CheckStoreRequest {
  @Accepts(is.flag, 'Read all its data, and not just its structure') readonly readData?: boolean;
}

export class CopyStoreRequest {
  @Needs(is.ref, 'The store that is to have every backup of this one') readonly to!: string;
}

export class StoreView extends AsOf {
  @Has(is.anyText, 'Random, and never used again') readonly id!: string;
  @Has(is.anyText, 'Its name') readonly name!: string;
  @Has(is.orNull(is.anyText), 'Where it is. Null for any but admins') readonly url!: string | null;
  @Has(is.flag, 'drover holds its key') readonly hasKey!: boolean;
  @Has(is.flag, 'An admin has given its key, or has fetched it') readonly keyFetched!: boolean;
  @MayHave(is.orNull(is.anyText), 'For admins: its S3 server') readonly endpoint?: string | null;
  @MayHave(is.orNull(is.anyText), 'For admins: its S3 region') readonly region?: string | null;
  @Has(is.orNull(is.number(0, 100_000)), 'Its limit on bandwidth') readonly maxMiBPerSecond!: number | null;
  @Has(is.orNull(is.anyText), 'When the control plane is backed up to it') readonly controlPlaneSchedule!:
    string | null;
  @Has(is.anyText, 'The time zone of that schedule') readonly zone!: string;
  @MayHave(is.count, 'For admins: how many backups it holds') readonly backups?: number;
  @Has(is.flag, 'Damage is known, so it is not pruned') readonly damaged!: boolean;
  @Has(is.orNull(is.time), 'When a check last read all its data, and found it sound') readonly verifiedAt!:
    string | null;
  @MayHave(is.listOf(is.anyText), 'For admins: what would make it useless in a disaster')
  readonly warnings?: readonly string[];
  @MayHave(is.mapOf(is.anyText, is.anyText), 'For admins: why its latest check, prune or the like failed')
  readonly faults?: Readonly<Record<string, string>>;
  @Has(is.time, 'When it was defined') readonly createdAt!: string;
}

export class StoreList extends PageAsOf {
  @Has(is.listOf(is.shaped(StoreView)), 'The stores') readonly items!: readonly StoreView[];
}

export class StoreKeyView {
  @Has(is.anyText, "The repository's password") readonly key!: string;
}
