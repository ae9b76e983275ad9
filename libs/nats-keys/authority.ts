// Who may use NATS. The servers trust one operator key and keep no list of users: whoever has the account's key signs a
// login with its own permissions, and a login is taken back by naming it in the account's own record.
import { decode, encodeAccount, encodeOperator, encodeUser, fmtCreds, type Account } from 'nats-jwt';
import { createAccount, createOperator, createUser, type KeyPair } from 'nkeys.js';
import { z } from 'zod';
import type { Permissions } from './permissions';

const signer = z.object({ seed: z.string().regex(/^S[A-Z2-7]{57}$/, 'expected an NKey seed'), jwt: z.string() });

/** `serviceCreds` may use every subject, and `systemCreds` may change the account's record. */
export const natsKeysSchema = z.object({
  operator: signer,
  account: signer,
  systemJwt: z.string(),
  serviceCreds: z.string(),
  systemCreds: z.string(),
});

export type NatsKeys = z.infer<typeof natsKeysSchema>;

const NO_LIMITS = { subs: -1, data: -1, payload: -1, imports: -1, exports: -1, wildcards: true, conn: -1, leaf: 0 };
const WITH_STREAMS = { ...NO_LIMITS, mem_storage: -1, disk_storage: -1, streams: -1, consumer: -1 };

/** A revocation voids what was signed before its time. This is later than any clock's. */
const FOR_EVER = 2 ** 33;

const text = (bytes: Uint8Array): string => Buffer.from(bytes).toString();

async function credsOf(
  name: string,
  user: KeyPair,
  issuer: KeyPair | string,
  permissions: Permissions = {},
  exp?: number,
): Promise<string> {
  return text(fmtCreds(await encodeUser(name, user, issuer, permissions, { exp }), user));
}

export const subjectOf = (jwt: string): string => decode(jwt).sub;

export async function createNatsKeys(): Promise<NatsKeys> {
  const [operator, system, account] = [createOperator(), createAccount(), createAccount()];
  const signed = { signer: operator };
  return {
    operator: {
      seed: text(operator.getSeed()),
      jwt: await encodeOperator('drover', operator, { system_account: system.getPublicKey() }),
    },
    account: {
      seed: text(account.getSeed()),
      jwt: await encodeAccount('drover', account, { limits: WITH_STREAMS }, signed),
    },
    systemJwt: await encodeAccount('system', system, { limits: NO_LIMITS }, signed),
    serviceCreds: await credsOf('services', createUser(), account),
    systemCreds: await credsOf('system', createUser(), system),
  };
}

/** Its `key` goes into the log before it is signed, so there is never a login that cannot be revoked. */
export class NatsLogin {
  private readonly user = createUser();
  readonly key = this.user.getPublicKey();

  /** Gives the text of a .creds file. */
  sign(
    { account }: NatsKeys,
    name: string,
    permissions: Permissions,
    expiresAt: number | null = null,
  ): Promise<string> {
    return credsOf(
      name,
      this.user,
      account.seed,
      permissions,
      expiresAt === null ? undefined : Math.floor(expiresAt / 1000),
    );
  }
}

export const revokedIn = (accountJwt: string): string[] =>
  Object.keys(decode<Account>(accountJwt).nats.revocations ?? {});

export function accountRevoking({ operator, account }: NatsKeys, keys: readonly string[]): Promise<string> {
  const revocations = Object.fromEntries(keys.map((key) => [key, FOR_EVER]));
  return encodeAccount(
    'drover',
    subjectOf(account.jwt),
    { limits: WITH_STREAMS, revocations },
    { signer: operator.seed },
  );
}
