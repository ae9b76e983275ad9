import { type ClusterEvent, isEventOf } from '#libs/domain';

type Size = Readonly<{ cores: number; memoryMiB: number }>;

/** Usage and peaks, from what the events say of each instance's meter and host. */
export class Tally {
  coreMs = 0n;
  memoryMiBMs = 0n;
  peakInstances = 0;
  peakHosts = 0;
  private readonly running = new Map<string, Size & Readonly<{ host: string; since: number }>>();
  private readonly hosts = new Map<string, number>();

  take(event: ClusterEvent): void {
    if (!isEventOf('instance', event)) return;
    const { stream, at, data } = event;
    this.close(stream, at);
    if (data.meter !== 'on' || data.host === null) return;
    this.running.set(stream, { cores: data.cores, memoryMiB: data.memoryMiB, host: data.host, since: at });
    this.hosts.set(data.host, (this.hosts.get(data.host) ?? 0) + 1);
    this.peakInstances = Math.max(this.peakInstances, this.running.size);
    this.peakHosts = Math.max(this.peakHosts, this.hosts.size);
  }

  closeAll(at: number): void {
    for (const stream of this.running.keys()) this.close(stream, at);
  }

  private close(stream: string, at: number): void {
    const stretch = this.running.get(stream);
    if (!stretch) return;
    const { cores, memoryMiB, host, since } = stretch;
    this.running.delete(stream);
    this.coreMs += BigInt(cores) * BigInt(at - since);
    this.memoryMiBMs += BigInt(memoryMiB) * BigInt(at - since);
    const others = (this.hosts.get(host) ?? 0) - 1;
    if (others > 0) this.hosts.set(host, others);
    else this.hosts.delete(host);
  }
}
