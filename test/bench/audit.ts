import { z } from 'zod';
import type { EventView } from '#libs/contract';

const dataSchema = z.object({ host: z.string().nullable(), cores: z.number(), memoryMiB: z.number() });

type Holding = z.infer<typeof dataSchema>;
type Size = Readonly<{ cores: number; memoryMiB: number }>;

/** Works out every host's load from the public events alone, and throws when one has more than its size. */
export class Audit {
  placed = 0;
  destroyed = 0;
  peakHosts = 0;
  private readonly holdings = new Map<string, Holding>();
  private readonly loads = new Map<string, Size>();

  constructor(private readonly hostSize: Size) {}

  take({ id, type, subject, data }: EventView): void {
    if (!type.startsWith('drover.instance.')) return;
    if (type === 'drover.instance.placed') this.placed += 1;
    if (type === 'drover.instance.destroyed') this.destroyed += 1;
    const before = this.holdings.get(subject);
    const after = dataSchema.parse(data);
    if (before) this.shift(before, -1);
    this.holdings.delete(subject);
    if (after.host === null) return;
    this.holdings.set(subject, after);
    const load = this.shift(after, 1);
    if (load.cores > this.hostSize.cores || load.memoryMiB > this.hostSize.memoryMiB) {
      throw new Error(`${after.host} is overfull at position ${id}: ${JSON.stringify(load)}`);
    }
    this.peakHosts = Math.max(this.peakHosts, this.loads.size);
  }

  private shift({ host, cores, memoryMiB }: Holding, sign: 1 | -1): Size {
    const name = host ?? '';
    const before = this.loads.get(name) ?? { cores: 0, memoryMiB: 0 };
    const load = { cores: before.cores + sign * cores, memoryMiB: before.memoryMiB + sign * memoryMiB };
    if (load.cores === 0) this.loads.delete(name);
    else this.loads.set(name, load);
    return load;
  }
}
