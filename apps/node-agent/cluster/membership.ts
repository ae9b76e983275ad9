import { hash } from 'node:crypto';
import { join } from 'node:path';
import { z } from 'zod';
import { ApiError, Client, fetchPinnedCa, UnreachableError } from '#libs/client';
import { decodeJoinToken, type JoinToken, routes } from '#libs/contract';
import { Failure, readJsonFile, writeJsonFile } from '#libs/runtime';
import { eraseJournal } from './journal';

const membershipSchema = z.object({
  name: z.string(),
  /** The gateway, and the token that downloads images from it. */
  url: z.url(),
  token: z.string(),
  /** The certificate authority that the join token pinned. */
  ca: z.string().optional(),
  nats: z.object({ url: z.string(), creds: z.string(), ca: z.string().optional() }),
  /** The hash of the join token that was used. */
  joinedWith: z.string(),
});

/** What a host got by joining, kept in its folder. */
export type Membership = z.infer<typeof membershipSchema>;

const fileIn = (dir: string): string => join(dir, 'host.json');

export const readMembership = (dir: string): Promise<Membership | undefined> =>
  readJsonFile(fileIn(dir), (value) => membershipSchema.parse(value));

function cannotJoin(error: unknown): never {
  throw error instanceof ApiError || error instanceof UnreachableError
    ? new Failure(`Cannot join: ${error.message}`)
    : error;
}

function invitationIn(joinToken: string): JoinToken {
  const invitation = decodeJoinToken(joinToken);
  if (!invitation) throw new Failure('That is not a join token. "drover host add NAME" gives one.');
  return invitation;
}

const hashOf = (joinToken: string): string => hash('sha256', invitationIn(joinToken).secret);

export const needsJoining = (earlier: Membership | undefined, joinToken: string): boolean =>
  hashOf(joinToken) !== earlier?.joinedWith;

/** A token works once, so the same command line run again keeps what that token brought. */
export async function joinCluster(dir: string, joinToken: string): Promise<Membership> {
  const [invitation, joinedWith] = [invitationIn(joinToken), hashOf(joinToken)];
  const earlier = await readMembership(dir);
  if (earlier?.joinedWith === joinedWith) return earlier;
  const { url, pin } = invitation;
  const ca = pin === undefined ? undefined : await fetchPinnedCa(url, pin).catch(cannotJoin);
  const body = { token: joinToken, previous: earlier?.token };
  const joined = await new Client({ url, ca }).call(routes.join, { body }).catch(cannotJoin);
  // Positions in one cluster's log mean nothing in another's.
  await eraseJournal(dir);
  const membership = { name: joined.name, url, ca, token: joined.token, nats: joined.nats, joinedWith };
  await writeJsonFile(fileIn(dir), membership);
  return membership;
}
