// Hands out NATS logins, and keeps NATS's lists of them in step with the log. Every gateway does that, and looks
// again from time to time, so one that loses a race or dies half way is put right.
import { Inject, Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import type { NatsConnection } from 'nats';
import { z } from 'zod';
import { connectOnce, decodeJson, Platform } from '#libs/bus';
import type { NatsAccess } from '#libs/contract';
import { admittedKeys, barredKeys, type Change, type Cluster, isSame, type Token } from '#libs/domain';
import {
  type AccountName,
  ACCOUNTS,
  accountWith,
  type Admissions,
  admissionsIn,
  hostPermissions,
  isSigningKey,
  type NatsKeys,
  servesReaders,
  NatsLogin,
  ReaderLogin,
  subjectOf,
} from '#libs/nats-keys';
import { messageOf, pause } from '#libs/runtime';
import { oneAtATime } from '../shared/one-at-a-time';
import { GATEWAY_OPTIONS, type GatewayOptions } from '../shared/options';

/** A login that is not yet signed. Its `key` goes into the log first, so that it can always be revoked. */
export type UnsignedLogin<Holder> = Readonly<{ key: string; sign: (holder: Holder) => Promise<NatsAccess> }>;

const CHECK_PERIOD_MS = 30_000;
const RETRY_MS = 1000;
const TELL_MS = 5000;
const REQUEST_OPTIONS = { timeout: 5000 };

const refusal = z.object({ error: z.object({ description: z.string() }) });

/** A token may be made for a user who is disabled. */
const mayRevoke = ({ kind, before, after }: Change): boolean =>
  kind === 'user' ||
  (kind === 'token' && after.natsKey !== null) ||
  (kind === 'cluster' && (before?.revokedKeys !== after.revokedKeys || before.generation !== after.generation));

/**
 * The log does not say which account a revoked key was of, so each has the whole list. What NATS has as revoked stays so,
 * since a restored log may not know of it, unless it is a token's that works again.
 */
function admissionsFor(cluster: Cluster, account: AccountName, present: Admissions): Admissions {
  const admitted = new Set(admittedKeys(cluster));
  const barred = new Set([...barredKeys(cluster), ...present.revoked]);
  return {
    revoked: [...barred].filter((key) => !admitted.has(key) && !isSigningKey(key)).sort(),
    signers: account === 'readers' ? [...admitted].filter(isSigningKey).sort() : [],
  };
}

@Injectable()
export class NatsLogins implements OnApplicationBootstrap, OnModuleDestroy {
  /** Why NATS may still admit a login that is revoked, if that is so. */
  fault: string | undefined;
  private readonly stopping = new AbortController();
  private changed = new AbortController();
  private readonly inTurn = oneAtATime();

  constructor(
    private readonly platform: Platform,
    @Inject(GATEWAY_OPTIONS) private readonly options: GatewayOptions,
  ) {}

  onApplicationBootstrap(): void {
    if (this.options.logins) void this.syncForever(this.options.logins.keys, this.stopping.signal);
  }

  onModuleDestroy(): void {
    this.stopping.abort();
    this.changed.abort();
  }

  /** Gives nothing if this gateway has no keys. */
  newHostLogin(): UnsignedLogin<string> | undefined {
    if (!this.options.logins) return undefined;
    const { keys, url } = this.options.logins;
    const login = new NatsLogin();
    const sign = async (name: string): Promise<NatsAccess> =>
      this.accessTo(url, await login.sign(keys.services, name, hostPermissions(name)));
    return { key: login.key, sign };
  }

  newReaderLogin(): UnsignedLogin<Token> | undefined {
    if (!this.options.logins) return undefined;
    const { keys, url } = this.options.logins;
    const login = new ReaderLogin();
    const sign = async ({ id, expiresAt }: Token): Promise<NatsAccess> => {
      // It should work as soon as it is shown. If NATS is slow, it works once NATS has been told.
      await Promise.race([this.update(keys), pause(TELL_MS, this.stopping.signal)]);
      return this.accessTo(url, await login.sign(keys, id, expiresAt));
    };
    return { key: login.key, sign };
  }

  private accessTo(url: string, creds: string): NatsAccess {
    return { url, creds, ca: this.platform.nats.ca };
  }

  /** One at a time, so that no older list overwrites a newer. Gives the fault, if there was one. */
  private update(keys: NatsKeys): Promise<string | undefined> {
    return this.inTurn(() => this.tellNats(keys)).then(() => undefined, messageOf);
  }

  private async syncForever(keys: NatsKeys, stopped: AbortSignal): Promise<void> {
    const { replica, logger } = this.platform;
    if (!(await this.platform.begun(stopped))) return;
    const unsubscribe = replica.onChanges((changes) => changes.some(mayRevoke) && this.changed.abort());
    while (!stopped.aborted) {
      this.changed = new AbortController();
      const fault = await this.update(keys);
      if (fault !== undefined && fault !== this.fault) logger.warn({ cause: fault }, 'cannot revoke NATS logins');
      this.fault = fault;
      await pause(fault === undefined ? CHECK_PERIOD_MS : RETRY_MS, this.changed.signal);
    }
    unsubscribe();
  }

  private async tellNats(keys: NatsKeys): Promise<void> {
    const { replica, nats: access } = this.platform;
    const { root, tokens } = replica.cluster;
    if (root.revokedKeys.length + root.pastGenerations.length + tokens.size === 0) return;
    const nats = await connectOnce({ ...access, creds: keys.systemCreds }, 'gateway');
    try {
      for (const account of ACCOUNTS) await this.updateAccount(account, keys, nats);
    } finally {
      await nats.close();
    }
  }

  private async updateAccount(account: AccountName, keys: NatsKeys, nats: NatsConnection): Promise<void> {
    const { replica } = this.platform;
    const current = await nats.request(
      `$SYS.REQ.ACCOUNT.${subjectOf(keys[account].jwt)}.CLAIMS.LOOKUP`,
      '',
      REQUEST_OPTIONS,
    );
    const present = admissionsIn(current.string());
    const wanted = (): Admissions => admissionsFor(replica.cluster, account, present);
    if (isSame(present, wanted()) && servesReaders(current.string())) return;
    // A replica that lags would let a login back in, or shut a new one out.
    await replica.catchUp();
    const { data } = await nats.request(
      '$SYS.REQ.CLAIMS.UPDATE',
      await accountWith(keys, account, wanted()),
      REQUEST_OPTIONS,
    );
    const { data: refused } = refusal.safeParse(decodeJson(data));
    if (refused) throw new Error(refused.error.description);
  }
}
