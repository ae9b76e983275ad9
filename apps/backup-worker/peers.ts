import { randomBytes } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { WORKER_TIMEOUT_MS } from '#libs/control';

/** The backup-workers that this one hears. Silence counts only for as long as this one has been listening. */
@Injectable()
export class Peers {
  /** New at each start. */
  readonly self = randomBytes(8).toString('hex');
  private readonly heardAt = new Map<string, number>();
  private listeningSince = performance.now();

  get hasOthers(): boolean {
    return [...this.heardAt.keys()].some((worker) => worker !== this.self && this.isHeard(worker));
  }

  /** Its own word comes back too. If that stays away, it is this worker that cannot hear. */
  hear(worker: string): void {
    const now = performance.now();
    if (worker === this.self && now - (this.heardAt.get(worker) ?? now) > WORKER_TIMEOUT_MS / 2)
      this.listeningSince = now;
    this.heardAt.set(worker, now);
    for (const other of this.heardAt.keys())
      if (!this.isHeard(other) && other !== this.self) this.heardAt.delete(other);
  }

  isHeard(worker: string): boolean {
    return performance.now() - (this.heardAt.get(worker) ?? -Infinity) < WORKER_TIMEOUT_MS;
  }

  isGone(worker: string): boolean {
    const listenedUntil = this.heardAt.get(this.self) ?? -Infinity;
    return listenedUntil - Math.max(this.listeningSince, this.heardAt.get(worker) ?? -Infinity) >= WORKER_TIMEOUT_MS;
  }
}
