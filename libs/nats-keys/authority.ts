// Who may use NATS. The servers trust one operator key and keep no list of users: whoever has the account's key signs a
// login with its own permissions, and a login is taken back by naming it in the account's own record.
//
// A reader's login is signed by a key of its own, and works only while the account's record lists that key. So a log that
// was restored also ends the logins that it has never heard of.
//
// Readers of the stream have an account of their own. NATS answers on whatever reply subject a request names, and checks no
// permission there, so in the services' account a reader could have the server itself ask for the stream's deletion.
import { type Account, type ClaimsData, encodeAccount, encodeOperator, encodeUser, fmtCreds } from 'nats-jwt';
import { createPair, type KeyPair, Prefix } from 'nkeys.js';
import { z } from 'zod';
import { keyPairOf } from './key-pair';
import { INBOXES, type Permissions, READER_PERMISSIONS, READING } from './permissions';

const signer = z.object({ seed: z.string().regex(/^S[A-Z2-7]{57}$/, 'expected an NKey seed'), jwt: z.string() });

/** `serviceCreds` may use every subject, and `systemCreds` may change the accounts' records. */
export const natsKeysSchema = z.object({
  operator: signer,
  services: signer,
  readers: signer,
  systemJwt: z.string(),
  serviceCreds: z.string(),
  systemCreds: z.string(),
});

export type NatsKeys = z.infer<typeof natsKeysSchema>;

/** Hosts are in the services' account. */
export const ACCOUNTS = ['services', 'readers'] as const;
export type AccountName = (typeof ACCOUNTS)[number];

const NO_LIMITS = { subs: -1, data: -1, payload: -1, imports: -1, exports: -1, wildcards: true, conn: -1, leaf: 0 };
const WITH_STREAMS = { ...NO_LIMITS, mem_storage: -1, disk_storage: -1, streams: -1, consumer: -1 };

/** A revocation voids what was signed before its time. This is later than any clock's. */
const FOR_EVER = 2 ** 33;

const text = (bytes: Uint8Array): string => Buffer.from(bytes).toString();

const newKey = (kind: Prefix): KeyPair => keyPairOf(createPair(kind).getSeed());

/** The library's `decode` is slow, and would only check the signature against the key that the JWT itself names. */
const claimsIn = (jwt: string): ClaimsData<Account> =>
  JSON.parse(Buffer.from(jwt.split('.')[1] ?? '', 'base64url').toString()) as ClaimsData<Account>;

async function credsOf(
  name: string,
  user: KeyPair,
  issuer: KeyPair | string,
  permissions: Permissions = {},
  options: Readonly<{ exp?: number; signer?: KeyPair }> = {},
): Promise<string> {
  return text(fmtCreds(await encodeUser(name, user, issuer, permissions, options), user));
}

export const subjectOf = (jwt: string): string => claimsIn(jwt).sub;

const READER_EXPORTS = [
  ...READING.map((subject) => ({ name: subject, subject, type: 'service' as const })),
  // Consumers that push deliver there.
  { name: INBOXES, subject: INBOXES, type: 'stream' as const },
];

function claimsOf(name: AccountName, servicesKey: string): Partial<Account> {
  if (name === 'readers')
    return { limits: NO_LIMITS, imports: READER_EXPORTS.map((each) => ({ ...each, account: servicesKey })) };
  const exports = READER_EXPORTS.map((each) =>
    each.type === 'service' ? { ...each, response_type: 'Stream' as const } : each,
  );
  return { limits: WITH_STREAMS, exports };
}

export async function createNatsKeys(): Promise<NatsKeys> {
  const [operator, system, services] = [newKey(Prefix.Operator), newKey(Prefix.Account), newKey(Prefix.Account)];
  const signed = { signer: operator };
  const signerOf = async (name: AccountName, account: KeyPair): Promise<NatsKeys[AccountName]> => ({
    seed: text(account.getSeed()),
    jwt: await encodeAccount(name, account, claimsOf(name, services.getPublicKey()), signed),
  });
  return {
    operator: {
      seed: text(operator.getSeed()),
      jwt: await encodeOperator('drover', operator, { system_account: system.getPublicKey() }),
    },
    services: await signerOf('services', services),
    readers: await signerOf('readers', newKey(Prefix.Account)),
    systemJwt: await encodeAccount('system', system, { limits: NO_LIMITS }, signed),
    serviceCreds: await credsOf('services', newKey(Prefix.User), services),
    systemCreds: await credsOf('system', newKey(Prefix.User), system),
  };
}

/** Its `key` goes into the log before it is signed, so there is never a login that cannot be revoked. */
export class NatsLogin {
  private readonly user = newKey(Prefix.User);
  readonly key = this.user.getPublicKey();

  /** Gives the text of a .creds file. */
  sign(account: NatsKeys[AccountName], name: string, permissions: Permissions): Promise<string> {
    return credsOf(name, this.user, keyPairOf(account.seed), permissions);
  }
}

/** The same for a reader. Its `key` is the one that signs it, and signs nothing else. */
export class ReaderLogin {
  private readonly signer = newKey(Prefix.Account);
  readonly key = this.signer.getPublicKey();

  sign({ readers }: NatsKeys, name: string, expiresAt: number | null): Promise<string> {
    const exp = expiresAt === null ? undefined : Math.floor(expiresAt / 1000);
    return credsOf(name, newKey(Prefix.User), subjectOf(readers.jwt), READER_PERMISSIONS, { exp, signer: this.signer });
  }
}

/** Whether it is a `ReaderLogin`'s. Any other is a login's own, which works until it is revoked. */
export const isSigningKey = (key: string): boolean => key.startsWith('A');

/** What an account's record says of logins. Both lists are sorted. */
export type Admissions = Readonly<{ revoked: readonly string[]; signers: readonly string[] }>;

export function admissionsIn(accountJwt: string): Admissions {
  const { revocations = {}, signing_keys: signers = [] } = claimsIn(accountJwt).nats;
  return { revoked: Object.keys(revocations).sort(), signers: signers.filter((key) => typeof key === 'string').sort() };
}

/** Whether the account's record passes all that readers need. An earlier release may have signed it. */
export function servesReaders(accountJwt: string): boolean {
  const { imports = [], exports = [] } = claimsIn(accountJwt).nats;
  const exported = new Set([...imports, ...exports].map(({ subject }) => subject));
  return READER_EXPORTS.every(({ subject }) => exported.has(subject));
}

export function accountWith(keys: NatsKeys, name: AccountName, { revoked, signers }: Admissions): Promise<string> {
  const revocations = Object.fromEntries(revoked.map((key) => [key, FOR_EVER]));
  const claims = { ...claimsOf(name, subjectOf(keys.services.jwt)), revocations, signing_keys: [...signers] };
  return encodeAccount(name, subjectOf(keys[name].jwt), claims, { signer: keyPairOf(keys.operator.seed) });
}
