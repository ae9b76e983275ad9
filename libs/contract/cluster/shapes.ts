import { PartialType } from '@nestjs/swagger';
import { STRATEGIES, type Strategy } from '#libs/domain';
import { Accepts, Has, MayHave, Needs } from '../shapes/field';
import * as is from '../shapes/rules';

const timer = is.integer(100, 86_400_000);
const decimal = is.matching(/^\d+(\.\d+)?$/, 32, 'a decimal in a string, such as "0.02"');
const counts = is.mapOf(is.anyText, is.count);

const currency = is.matching(/^[A-Z]{3}$/, 3, 'a currency code, such as "EUR"');

export class Prices {
  @Needs(currency, 'The currency of the prices, as an ISO 4217 code') readonly currency!: string;
  @Needs(decimal, 'The price of one core for one hour') readonly coreHour!: string;
  @Needs(decimal, 'The price of one GiB of memory for one hour') readonly memoryGiBHour!: string;
}

export class PricesRequest extends PartialType(Prices, { skipNullProperties: false }) {}

export class SettingsRequest {
  @Accepts(is.oneOf(STRATEGIES), 'How to choose a host: `spread` takes the least loaded one, and `pack` the best fit')
  readonly placement?: Strategy;
  @Accepts(is.integer(1, 65_536), 'The most cores that one instance may have') readonly maxCores?: number;
  @Accepts(is.integer(1, 2 ** 30), 'The most memory that one instance may have') readonly maxMemoryMiB?: number;
  @Accepts(is.flag, 'Let instances share a name. You must then refer to them by id')
  readonly allowDuplicateNames?: boolean;
  @Accepts(is.flag, 'Use hosts of any drover version that speaks the same protocol')
  readonly allowMismatchedVersions?: boolean;
  @Accepts(timer, 'How often hosts report') readonly heartbeatMs?: number;
  @Accepts(
    timer,
    'How long a host may be silent before it is probed, and then marked down. It must exceed `heartbeatMs`',
  )
  readonly hostTimeoutMs?: number;
  @Accepts(timer, 'How long a host that is cut off keeps running `ha` guests. It must be at least twice `heartbeatMs`')
  readonly leaseMs?: number;
  @Accepts(timer, 'How long a start may go without progress') readonly startTimeoutMs?: number;
  @Accepts(timer, 'How long a guest has to shut down before it is killed') readonly stopGraceMs?: number;
  @Accepts(timer, 'How long a pause or an unpause may take') readonly pauseTimeoutMs?: number;
  @Accepts(timer, 'How long a migration may go without progress') readonly migrationTimeoutMs?: number;
  @Accepts(timer, 'How long a suspend or a job may go without progress')
  readonly storageTimeoutMs?: number;
  @Accepts(timer, "How long an import's upload is kept while it does not go on") readonly uploadTimeoutMs?: number;
  @Accepts(timer, "How long a charm's hook may take") readonly hookTimeoutMs?: number;
  @Accepts(is.integer(1, 64), 'How many migrations a host takes part in at once. The rest wait')
  readonly maxMigrations?: number;
  @Accepts(is.integer(1, 100_000), 'The speed limit of one migration') readonly migrationMiBPerSecond?: number;
  @Accepts(is.flag, 'Fence silent hosts automatically. If it is off, only `drover host fence` does so')
  readonly failover?: boolean;
  @Accepts(is.number(0, 87_600), 'How long deleted instances and volumes can be restored. With 0 there is no trash')
  readonly trashHours?: number;
  @Accepts(is.integer(1, 2 ** 20), 'The size limit of the JetStream stream of events') readonly streamMiB?: number;
  @Accepts(is.shaped(PricesRequest), 'What usage costs. A price that is left out stays')
  readonly prices?: PricesRequest;
}

/** Every setting is present. */
export class SettingsView extends SettingsRequest {
  @MayHave(is.shaped(Prices), 'What usage costs') override readonly prices?: Prices;
}

export class Capacity {
  @Has(is.count, 'Virtual cores on the hosts that are up; of a cordoned one, those held') readonly cores!: number;
  @Has(is.count, 'Of those, how many are held') readonly usedCores!: number;
  @Has(is.count, 'Memory on the hosts that are up; of a cordoned one, what is held') readonly memoryMiB!: number;
  @Has(is.count, 'Of that, how much is held') readonly usedMemoryMiB!: number;
}

export class DroppedHeartbeats {
  @Has(is.count, 'Not of the shape that the protocol gives') readonly malformed!: number;
  @Has(is.count, 'From a name that is not a host') readonly unregistered!: number;
}

const CONCERN_KINDS = [
  ...(['cluster', 'host', 'pool', 'group', 'service', 'unit', 'instance'] as const),
  ...(['store', 'backup-plan', 'backup'] as const),
];

export class Concern {
  @Has(is.oneOf(CONCERN_KINDS), 'What it is about') readonly kind!: (typeof CONCERN_KINDS)[number];
  @Has(is.orNull(is.anyText), 'Which one. For a backup, what it is of') readonly name!: string | null;
  @MayHave(is.anyText, 'The project that it is in') readonly project?: string;
  @Has(is.anyText, 'What is wrong') readonly detail!: string;
}

export class UncoveredInstance {
  @Has(is.anyText, 'Its name') readonly name!: string;
  @Has(is.anyText, 'Its project') readonly project!: string;
}

export class StoreWarning {
  @Has(is.anyText, "The store's name") readonly store!: string;
  @Has(is.anyText, 'What is wrong') readonly detail!: string;
}

export class BackupCoverage {
  @Has(is.count, 'How many instances with disks no backup plan covers') readonly uncoveredCount!: number;
  @Has(is.listOf(is.shaped(UncoveredInstance)), 'The oldest 100 of those')
  readonly uncovered!: readonly UncoveredInstance[];
  @Has(is.listOf(is.shaped(StoreWarning)), 'For admins: what would make a store useless in a disaster')
  readonly warnings!: readonly StoreWarning[];
}

export class ClusterView {
  @Has(is.anyText, 'Random, and fixed for life') readonly id!: string;
  @Has(is.count, 'The generation of its log') readonly generation!: number;
  @Has(is.flag, 'Its log was restored, and it places, fences and deletes nothing until its hosts have reported')
  readonly recovering!: boolean;
  @Has(is.count, 'The newest event that this gateway has seen') readonly position!: number;
  @Has(is.anyText, 'The version of its cluster-manager') readonly version!: string;
  @Has(counts, 'How many are in each state') readonly hosts!: Readonly<Record<string, number>>;
  @Has(counts, 'How many are in each state, but for `destroyed`') readonly instances!: Readonly<Record<string, number>>;
  @Has(is.shaped(Capacity), 'Room') readonly capacity!: Capacity;
  @Has(is.shaped(DroppedHeartbeats), 'Since the host-monitor started') readonly droppedHeartbeats!: DroppedHeartbeats;
  @Has(is.listOf(is.shaped(Concern)), 'What needs attention; 100 at most') readonly attention!: readonly Concern[];
  @Has(is.flag, 'More needs attention than is listed') readonly moreAttention!: boolean;
  @Has(is.shaped(BackupCoverage), 'What backups leave at risk') readonly backups!: BackupCoverage;
}

export class HealthView {
  @Has(is.oneOf(['ok']), 'Always `ok`') readonly status!: 'ok';
}
