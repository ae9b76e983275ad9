// Asks a cluster, and hands the answers to the rules. Whatever goes wrong on the way is a finding too.
import { X509Certificate } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { ApiError, chainAt, Client, UnreachableError } from '#libs/client';
import { routes } from '#libs/contract';
import { messageOf } from '#libs/runtime';
import { describeCaller } from '../access/token';
import type { Connection } from '../core';
import { type ClusterFacts, type HostFacts, judgeCluster } from './cluster-rules';
import { failure, type Finding, ok, skipped } from './finding';
import {
  type Expiry,
  judgeCommits,
  judgeExpiry,
  judgePlainLink,
  judgeSkew,
  judgeToken,
  judgeUnreachable,
} from './link-rules';

/** A host knows its gateway, but has no user's token. */
export type Target = Pick<Connection, 'url' | 'ca' | 'urlFrom'> & Partial<Connection>;

/** `storage` is the id of its shared folder, if that was learned. */
export type Examination = Readonly<{ findings: readonly Finding[]; storage?: string | null }>;

const TIMEOUT_MS = 10_000;
const CATCH_UP_MS = 4000;
const POLL_MS = 250;

async function examineTls({ url, ca }: Target): Promise<Finding[]> {
  if (new URL(url).protocol !== 'https:') return [judgePlainLink(url)];
  const shown = await chainAt(url).catch(() => []);
  const expiries = (shown.length > 0 && ca ? [...shown, ca] : shown).map((each, index): Expiry => ({
    of: index === 0 ? 'certificate' : 'authority',
    at: Date.parse(new X509Certificate(each).validTo),
  }));
  return judgeExpiry(expiries, Date.now());
}

async function examineReach(client: Client, { url, urlFrom }: Target): Promise<Finding[]> {
  const [sentAt, signal] = [Date.now(), AbortSignal.timeout(TIMEOUT_MS)];
  try {
    const { stream, header } = await client.receive(routes.health, { signal });
    stream.on('error', () => undefined).resume();
    const gatewayAt = Date.parse(header('date') ?? '');
    return [
      ok('gateway', `${url} answers`),
      Number.isNaN(gatewayAt) ? skipped('clock', 'the answer has no date') : judgeSkew(gatewayAt, sentAt, Date.now()),
    ];
  } catch (error) {
    const { reason, reasonCode } = error instanceof UnreachableError ? error : { reason: messageOf(error) };
    const cause = signal.aborted ? `it was silent for ${TIMEOUT_MS / 1000} s` : reason;
    return [judgeUnreachable(url, cause, urlFrom, reasonCode)];
  }
}

async function watchFollowers(client: Client): Promise<ClusterFacts['followers']> {
  const signal = AbortSignal.timeout(2 * CATCH_UP_MS);
  const before = await client.call(routes.adminStatus, { signal });
  const deadline = performance.now() + CATCH_UP_MS;
  let after = before;
  while (after.followers.some(({ position }) => position < before.position) && performance.now() < deadline) {
    await sleep(POLL_MS);
    after = await client.call(routes.adminStatus, { signal });
  }
  return { before, after };
}

async function listHosts(client: Client): Promise<HostFacts[]> {
  const hosts: HostFacts[] = [];
  for await (const host of client.all(routes.listHosts)) hosts.push(host);
  return hosts;
}

async function examineInside(client: Client, { token, tokenFrom = '' }: Target): Promise<Examination> {
  const rest = skipped('the rest', "it takes an admin's token");
  if (token === undefined) return { findings: [rest] };
  try {
    const caller = await client.call(routes.whoAmI);
    const held = judgeToken(describeCaller(caller), caller.expiresAt, Date.now());
    if (caller.role !== 'admin') return { findings: [held, rest] };
    const [diagnosis, hosts, forecast, followers] = await Promise.all([
      client.call(routes.diagnosis),
      listHosts(client),
      client.call(routes.forecast, { body: {} }),
      watchFollowers(client).catch(() => null),
    ]);
    return { findings: [held, ...judgeCluster({ diagnosis, hosts, forecast, followers })], storage: diagnosis.storage };
  } catch (error) {
    if (!(error instanceof ApiError || error instanceof UnreachableError)) throw error;
    if (error instanceof UnreachableError || error.code !== 'unauthenticated')
      return { findings: [failure('the rest', error.message, "Read the gateway's log, and run this again.")] };
    const mend = 'Get another from an admin, and run `drover login`.';
    return { findings: [failure('token', `the one in ${tokenFrom} is wrong, expired or revoked`, mend)] };
  }
}

export async function examineCluster(target: Target): Promise<Examination> {
  const client = new Client(target);
  const link = (await Promise.all([examineReach(client, target), examineTls(target)])).flat();
  if (link[0]?.status === 'failure') return { findings: link.filter(({ status }) => status !== 'ok') };
  const [fault, { findings, storage }] = await Promise.all([
    client.call(routes.readiness).then(() => null, messageOf),
    examineInside(client, target),
  ]);
  return { findings: [...link, judgeCommits(fault), ...findings], storage };
}
