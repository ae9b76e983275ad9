import type { Strategy } from '#libs/placement';

export type Prices = Readonly<{ currency: string; coreHour: string; memoryGiBHour: string }>;

export type Settings = Readonly<{
  placement: Strategy;
  maxCores: number;
  maxMemoryMiB: number;
  allowDuplicateNames: boolean;
  allowMismatchedVersions: boolean;
  heartbeatMs: number;
  hostTimeoutMs: number;
  leaseMs: number;
  startTimeoutMs: number;
  stopGraceMs: number;
  pauseTimeoutMs: number;
  migrationTimeoutMs: number;
  storageTimeoutMs: number;
  uploadTimeoutMs: number;
  hookTimeoutMs: number;
  maxMigrations: number;
  migrationMiBPerSecond: number;
  failover: boolean;
  trashHours: number;
  streamMiB: number;
  prices: Prices;
}>;

export const DEFAULT_SETTINGS: Settings = {
  placement: 'spread',
  maxCores: 256,
  maxMemoryMiB: 1_048_576,
  allowDuplicateNames: false,
  allowMismatchedVersions: false,
  heartbeatMs: 2000,
  hostTimeoutMs: 6000,
  leaseMs: 12_000,
  startTimeoutMs: 120_000,
  stopGraceMs: 30_000,
  pauseTimeoutMs: 30_000,
  migrationTimeoutMs: 600_000,
  storageTimeoutMs: 600_000,
  uploadTimeoutMs: 86_400_000,
  hookTimeoutMs: 1_800_000,
  maxMigrations: 2,
  migrationMiBPerSecond: 1024,
  failover: true,
  trashHours: 72,
  streamMiB: 1024,
  prices: { currency: 'USD', coreHour: '0', memoryGiBHour: '0' },
};
