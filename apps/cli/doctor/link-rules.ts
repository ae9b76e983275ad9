// What anybody can learn of the way to a gateway.
import type { UnreachableCode } from '#libs/client';
import { isLoopback } from '#libs/runtime';
import { failure, type Finding, ok, warning } from './finding';

const DAY_MS = 86_400_000;
const NOTICE_DAYS = 30;
const TOKEN_NOTICE_DAYS = 7;
const SKEW_LIMIT_MS = 5000;

export type Expiry = Readonly<{ of: 'certificate' | 'authority'; at: number }>;

const dayOf = (at: number): string => new Date(at).toISOString().slice(0, 10);

export function judgeUnreachable(url: string, reason: string, urlFrom: string, code?: UnreachableCode): Finding {
  const mend =
    code === 'bad-certificate' || code === 'untrusted-certificate'
      ? 'Use a name that its certificate has, and name its authority in DROVER_CA_FILE. If it has expired, renew it.'
      : `Start \`drover up\` or a gateway there, or correct the address in ${urlFrom}.`;
  return failure('gateway', `${url} cannot be reached: ${reason}`, mend);
}

export function judgePlainLink(url: string): Finding {
  if (isLoopback({ host: new URL(url).hostname.replace(/^\[|\]$/g, ''), port: 0 }))
    return ok('tls', 'not needed on loopback');
  const mend = 'Pass --tls to `drover up`, or set DROVER_TLS_CERT and DROVER_TLS_KEY.';
  return warning('tls', 'tokens travel in the clear', mend);
}

/** By whichever expires first. */
export function judgeExpiry(expiries: readonly Expiry[], now: number): Finding[] {
  const [earliest] = expiries.toSorted((a, b) => a.at - b.at);
  if (!earliest) return [];
  const { of, at } = earliest;
  const mend =
    of === 'certificate'
      ? 'Renew it, and restart the gateway. `drover up --tls` issues a new one at each start.'
      : 'Issue certificates from a new authority, and have hosts join and users log in again.';
  if (at <= now) return [failure('tls', `the ${of} expired on ${dayOf(at)}`, mend)];
  if (at - now < NOTICE_DAYS * DAY_MS) return [warning('tls', `the ${of} expires on ${dayOf(at)}`, mend)];
  return [ok('tls', `the ${of} is good until ${dayOf(at)}`)];
}

/** The gateway's `Date` is cut to the second, and was read at some time between `sentAt` and `answeredAt`. */
export function judgeSkew(gatewayAt: number, sentAt: number, answeredAt: number): Finding {
  const [aheadMs, behindMs] = [sentAt - (gatewayAt + 1000), gatewayAt - answeredAt];
  if (Math.max(aheadMs, behindMs) <= SKEW_LIMIT_MS) return ok('clock', "it agrees with the gateway's");
  return warning(
    'clock',
    `this machine is ${Math.round(Math.max(aheadMs, behindMs) / 1000)} s ${aheadMs > 0 ? 'ahead of' : 'behind'} the gateway`,
    'Have both follow NTP. Usage, and the expiry of tokens and certificates, go by the clock.',
  );
}

export const judgeToken = (description: string, expiresAt: string | null, now: number): Finding =>
  expiresAt !== null && Date.parse(expiresAt) - now < TOKEN_NOTICE_DAYS * DAY_MS
    ? warning('token', `it expires soon: ${description}`, 'Have an admin run `drover token create`.')
    : ok('token', description);

export function judgeCommits(fault: string | null): Finding {
  if (fault === null) return ok('commits', 'a command gets through NATS, the manager and Postgres');
  const mend = 'See that Postgres, NATS and a cluster-manager run, and read their logs.';
  return failure('commits', `no change can be made: ${fault}`, mend);
}
