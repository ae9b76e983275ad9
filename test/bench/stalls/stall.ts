import type { BenchCluster } from '../cluster';

export type Figures = Readonly<Record<string, number>>;

export type Trial = Readonly<{
  cluster: BenchCluster;
  /** Times `work`, while another thread reads from the gateway. Each call is a row of the table. */
  measure: (row: string, work: () => Promise<Figures | undefined>) => Promise<void>;
}>;

/** Work that could hold up everyone else. `scale` is 1 at full size; less gives a quick look. */
export type Stall = Readonly<{
  /** For a fresh `drover up`, which has no QEMU hosts unless these ask for some. */
  flags: (scale: number) => readonly string[];
  run: (trial: Trial, scale: number) => Promise<void>;
}>;
