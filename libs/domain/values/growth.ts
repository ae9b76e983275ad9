// How far a guest can grow while it runs, which its boot fixes, and how far it has. What it was given live is built as
// devices of their own, and a migration or a resume has to build the same ones.
import type { InstanceSpec } from './instance-spec';

/** `dimmsMiB` has the size of each module that was plugged in, in the order of their slots. */
export type Growth = Readonly<{
  maxCores: number;
  maxMemoryMiB: number;
  addedCores: number;
  dimmsMiB: readonly number[];
}>;

export const MEMORY_SLOTS = 16;

const GIB = 1024;

/** More would need x2APIC and an IOMMU. */
const MOST_CORES = 255;

/** With its slots and its PCI window, this fits the 40 address bits that QEMU's CPU models have. */
const MOST_MEMORY_MIB = 896 * GIB;
/** The same for the 39 bits of Intel's desktop processors. */
const MOST_DEFAULT_MEMORY_MIB = 384 * GIB;

/**
 * Linux sets 64 MiB aside for bounce buffers once it may come to have memory above 4 GiB, where all modules go. A smaller
 * guest than this would miss them, or not boot at all. An image whose kernel is told not to can have its own default.
 */
const LEAST_GROWING_MIB = GIB;

type Sizes = Pick<InstanceSpec, 'cores' | 'memoryMiB' | 'maxCores' | 'maxMemoryMiB'>;

const defaultMaxMemoryMiB = (memoryMiB: number): number =>
  memoryMiB < LEAST_GROWING_MIB ? memoryMiB : Math.min(Math.max(4 * memoryMiB, 16 * GIB), MOST_DEFAULT_MEMORY_MIB);

export const growthAtBoot = (spec: Sizes, imageMaxMiB: number | null): Growth => ({
  maxCores: Math.max(spec.cores, Math.min(spec.maxCores ?? Math.max(4 * spec.cores, 8), MOST_CORES)),
  maxMemoryMiB: Math.max(
    spec.memoryMiB,
    Math.min(spec.maxMemoryMiB ?? Math.max(imageMaxMiB ?? 0, defaultMaxMemoryMiB(spec.memoryMiB)), MOST_MEMORY_MIB),
  ),
  addedCores: 0,
  dimmsMiB: [],
});

export const bootMemoryMiB = (memoryMiB: number, dimmsMiB: readonly number[]): number =>
  dimmsMiB.reduce((rest, dimmMiB) => rest - dimmMiB, memoryMiB);

/** Linux takes memory in whole blocks. They are of 128 MiB, or of up to 2 GiB if its boot memory ends past 64 GiB. */
export const dimmStepMiB = (memoryMiB: number, dimmsMiB: readonly number[]): number =>
  bootMemoryMiB(memoryMiB, dimmsMiB) < 62 * GIB ? 128 : 2 * GIB;
