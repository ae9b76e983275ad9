import { ApiProblem } from './problems';

export type Bounds = Readonly<{ what: string; each: number; all: number }>;

/** An admin is held to its own share alone, so that others cannot lock the operator out. */
export type Holder = Readonly<{ key: string; isAdmin: boolean }>;

/** Something of which a gateway has only so much, and one caller only a share. */
export class SharedLimit {
  private readonly held = new Map<string, number>();
  private total = 0;

  constructor(private readonly bounds: Bounds) {}

  /** Gives the function that hands it back, which is to be called once. */
  take({ key, isAdmin }: Holder, amount: number): () => void {
    const { what, each, all } = this.bounds;
    if ((this.held.get(key) ?? 0) + amount > each)
      throw new ApiProblem('too-many-requests', `one caller may have ${each} ${what} at once. Try again shortly`);
    if (this.total + amount > all && !isAdmin)
      throw new ApiProblem('too-many-requests', `this gateway takes ${all} ${what} at once. Try again shortly`);
    this.shift(key, amount);
    return () => this.shift(key, -amount);
  }

  private shift(key: string, amount: number): void {
    const held = (this.held.get(key) ?? 0) + amount;
    this.total += amount;
    if (held === 0) this.held.delete(key);
    else this.held.set(key, held);
  }
}
