// Hands out NATS logins, and keeps NATS's list of revoked ones the same as the log's. Every gateway does that, and looks
// again from time to time, so one that loses a race or dies half way is put right.
import { Inject, Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import type { NatsConnection } from 'nats';
import { z } from 'zod';
import { connectOnce, decodeJson, Platform } from '#libs/bus';
import type { NatsAccess } from '#libs/contract';
import { barredKeys, type Change, isSame, type Token } from '#libs/domain';
import {
  type AccountName,
  accountRevoking,
  ACCOUNTS,
  hostPermissions,
  type NatsKeys,
  NatsLogin,
  READER_PERMISSIONS,
  revokedIn,
  subjectOf,
} from '#libs/nats-keys';
import { messageOf, pause } from '#libs/runtime';
import { GATEWAY_OPTIONS, type GatewayOptions } from '../options';

/** A login that is not yet signed. Its `key` goes into the log first, so that it can always be revoked. */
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
    const access = (creds: string): NatsAccess => ({ url, creds, ca: this.platform.nats.ca });
    return {
      key: login.key,
      forHost: (name) => login.sign(keys.services, name, hostPermissions(name)).then(access),
      forReader: ({ id, expiresAt }) => login.sign(keys.readers, id, READER_PERMISSIONS, expiresAt).then(access),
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
      for (const account of ACCOUNTS) await this.revokeIn(account, keys, nats);
    } finally {
      await nats.close();
    }
  }

  /** The log does not say which account a revoked key was of, so each has the whole list. */
  private async revokeIn(account: AccountName, keys: NatsKeys, nats: NatsConnection): Promise<void> {
    const { replica } = this.platform;
    const current = await nats.request(`$SYS.REQ.ACCOUNT.${subjectOf(keys[account].jwt)}.CLAIMS.LOOKUP`, '', PATIENCE);
    const revoked = revokedIn(current.string());
    // A replica that lags would let a login back in.
    const known = new Set(barredKeys(replica.cluster));
    if (revoked.some((key) => !known.has(key))) await replica.catchUp();
    const barred = barredKeys(replica.cluster);
    if (isSame(revoked.toSorted(), barred.toSorted())) return;
    const { data } = await nats.request(
      '$SYS.REQ.CLAIMS.UPDATE',
      await accountRevoking(keys, account, barred),
      PATIENCE,
    );
    const { data: refused } = refusal.safeParse(decodeJson(data));
    if (refused) throw new Error(refused.error.description);
  }
}
