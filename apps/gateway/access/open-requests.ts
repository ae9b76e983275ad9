import type { ServerResponse } from 'node:http';
import { Injectable, type OnModuleDestroy } from '@nestjs/common';
import { Platform } from '#libs/bus';
import { isInForce, type Token } from '#libs/domain';

const EXPIRY_CHECK_MS = 500;

/** A stream, a console, a wait or a transfer lasts no longer than its token. */
@Injectable()
export class OpenRequests implements OnModuleDestroy {
  private readonly byToken = new Map<string, Set<ServerResponse>>();
  private readonly timer = setInterval(() => this.endRevoked(), EXPIRY_CHECK_MS).unref();
  private readonly unsubscribe: () => void;

  constructor(private readonly platform: Platform) {
    this.unsubscribe = platform.replica.onChanges((changes) => {
      if (changes.some(({ kind }) => kind === 'token' || kind === 'user')) this.endRevoked();
    });
  }

  onModuleDestroy(): void {
    clearInterval(this.timer);
    this.unsubscribe();
  }

  watch({ id }: Token, response: ServerResponse): void {
    // One whose caller has hung up already would never be forgotten.
    if (response.destroyed) return;
    const open = this.byToken.get(id) ?? new Set();
    this.byToken.set(id, open.add(response));
    response.once('close', () => {
      if (open.delete(response) && open.size === 0) this.byToken.delete(id);
    });
  }

  private endRevoked(): void {
    const { cluster } = this.platform.replica;
    for (const [id, open] of this.byToken) {
      const token = cluster.tokens.get(id);
      if (!token || !isInForce(cluster, token, Date.now())) for (const response of open) response.destroy();
    }
  }
}
