import { z } from 'zod';
import { Failure } from '#libs/runtime';
import { fileNodeOf } from './opening';

/** The QEMU on this host that has a job's disks open. */
export type LiveGuest = Readonly<{
  qmp(execute: string, args: Record<string, unknown>): Promise<unknown>;
  /** Does the work while the guest's file systems are frozen, if it can freeze them. */
  frozen<T>(work: () => Promise<T>): Promise<T>;
  /** Hands QEMU a file, and gives the name to open it by. One to `write` can be reopened read-only, and back again. */
  pass(path: string, mode: 'read' | 'write'): Promise<string>;
}>;

type OpenDisk = Readonly<{ location: string; nodeIn(guest: LiveGuest): Promise<string | undefined> }>;

const nodesSchema = z.array(z.object({ 'node-name': z.string() }));

export const nodeNamesIn = async (guest: LiveGuest): Promise<string[]> =>
  nodesSchema.parse(await guest.qmp('query-named-block-nodes', { flat: true })).map((node) => node['node-name']);

/** The node above the one that `fileNodeOf` has named for this path. */
export const nodeAbove = (names: readonly string[], path: string): string | undefined =>
  names.find((name) => names.includes(fileNodeOf(name, path)));

/** A job may name only some of a guest's disks, so a disk's place in the job does not say which node it is. */
export async function requireNode(disk: OpenDisk, guest: LiveGuest): Promise<string> {
  const node = await disk.nodeIn(guest);
  if (node === undefined) throw new Failure(`The guest does not have ${disk.location} open. Stop it, and try again.`);
  return node;
}

/**
 * For every `block-stream`. One that has ended and waits to be dismissed keeps a node with nothing below it, and QEMU 7.2
 * crashes if its nodes are listed then. So the job goes at once, with its error, and the chain tells how it went.
 */
export const STREAM_JOB = { 'auto-dismiss': true } as const;
