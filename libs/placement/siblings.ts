/** How many instances a host has that this one would rather not be with: those of its group or service. */
export type SiblingCount = (host: string) => number;

/** Counts siblings as a plan will leave them. */
export class SiblingTally {
  private readonly added = new Map<string, Map<string, number>>();

  constructor(private readonly existing: (host: string, key: string) => number) {}

  of(key: string | null | undefined): SiblingCount | undefined {
    if (!key) return undefined;
    const added = this.added.get(key);
    return (host) => this.existing(host, key) + (added?.get(host) ?? 0);
  }

  add(key: string | null | undefined, host: string): void {
    if (!key) return;
    const added = this.added.get(key) ?? new Map<string, number>();
    this.added.set(key, added.set(host, (added.get(host) ?? 0) + 1));
  }
}
