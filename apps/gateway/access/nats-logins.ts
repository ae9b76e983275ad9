// Hands out NATS logins, and keeps NATS's list of revoked ones the same as the log's. Every gateway does that, and looks
// again from time to time, so one that loses a race or dies half way is put right.
import { Inject, Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { z } from 'zod';
import { connectOnce, decodeJson, EVENT_STREAM, Platform } from '#libs/bus';
import type { NatsAccess } from '#libs/contract';
import { barredKeys, type Change, isSame, type Token } from '#libs/domain';
import {
  accountRevoking,
  hostPermissions,
  type NatsKeys,
  NatsLogin,
  type Permissions,
  readerPermissions,
  revokedIn,
  subjectOf,
} from '#libs/nats-keys';
import { messageOf, pause } from '#libs/runtime';
import { GATEWAY_OPTIONS, type GatewayOptions } from '../options';

/** `key` is for the log, and then one of the two signs it. */
export type Offer = Readonly<{
  key: string;
  forHost: (name: string) => Promise<NatsAccess>;
  forReader: (token: Token) => Promise<NatsAccess>;
}>;

const CHECK_PERIOD_MS = 30_000;
const RETRY_MS = 1000;
const PATIENCE = { timeout: 5000 };

const refusal = z.object({ error: z.object({ description: z.string() }) });

/** A token may be made for a user who is disabled. */
const mayBar = ({ kind, before, after }: Change): boolean =>
  kind === 'user' ||
  (kind === 'token' && after.natsKey !== null) ||
  (kind === 'cluster' && before?.revokedKeys !== after.revokedKeys);

@Injectable()
export class NatsLogins implements OnApplicationBootstrap, OnModuleDestroy {
  /** Why NATS may still admit a login that is revoked, if that is so. */
  fault: string | undefined;
  private readonly stopping = new AbortController();
  private news = new AbortController();

  constructor(
    private readonly platform: Platform,
    @Inject(GATEWAY_OPTIONS) private readonly options: GatewayOptions,
  ) {}

  onApplicationBootstrap(): void {
    if (this.options.logins) void this.keepRevoking(this.options.logins.keys, this.stopping.signal);
  }

  onModuleDestroy(): void {
    this.stopping.abort();
    this.news.abort();
  }

  /** Gives nothing if this gateway has no keys. */
  offer(): Offer | undefined {
    if (!this.options.logins) return undefined;
    const { keys, url } = this.options.logins;
    const login = new NatsLogin();
    const sign = async (name: string, permissions: Permissions, expiresAt?: number | null): Promise<NatsAccess> => ({
      url,
      creds: await login.sign(keys, name, permissions, expiresAt),
      ca: this.platform.nats.ca,
    });
    return {
      key: login.key,
      forHost: (name) => sign(name, hostPermissions(name)),
      forReader: ({ id, expiresAt }) => sign(id, readerPermissions(EVENT_STREAM), expiresAt),
    };
  }

  private async keepRevoking(keys: NatsKeys, stopped: AbortSignal): Promise<void> {
    const { replica, logger } = this.platform;
    if (!(await this.platform.begun(stopped))) return;
    const unsubscribe = replica.onChanges((changes) => changes.some(mayBar) && this.news.abort());
    while (!stopped.aborted) {
      this.news = new AbortController();
      const fault = await this.revoke(keys).then(() => undefined, messageOf);
      if (fault !== undefined && fault !== this.fault) logger.warn({ cause: fault }, 'cannot revoke NATS logins');
      this.fault = fault;
      await pause(fault === undefined ? CHECK_PERIOD_MS : RETRY_MS, this.news.signal);
    }
    unsubscribe();
  }

  private async revoke(keys: NatsKeys): Promise<void> {
    const { replica, nats: access } = this.platform;
    // Only a token's login is ever let back in.
    if (barredKeys(replica.cluster).length === 0 && replica.cluster.tokens.size === 0) return;
    const nats = await connectOnce({ ...access, creds: keys.systemCreds }, 'gateway');
    try {
      const current = await nats.request(`$SYS.REQ.ACCOUNT.${subjectOf(keys.account.jwt)}.CLAIMS.LOOKUP`, '', PATIENCE);
      const revoked = revokedIn(current.string());
      // A replica that lags would let a login back in.
      const known = new Set(barredKeys(replica.cluster));
      if (revoked.some((key) => !known.has(key))) await replica.catchUp();
      const barred = barredKeys(replica.cluster);
      if (isSame(revoked.toSorted(), barred.toSorted())) return;
      const { data } = await nats.request('$SYS.REQ.CLAIMS.UPDATE', await accountRevoking(keys, barred), PATIENCE);
      const { data: refused } = refusal.safeParse(decodeJson(data));
      if (refused) throw new Error(refused.error.description);
    } finally {
      await nats.close();
    }
  }
}
