// QEMU's migration stream, which carries a guest's memory to a file as well as to another host.
import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { showToQemu } from '#libs/jail';
import { formatAddress } from '#libs/runtime';
import { RUN_FILES } from '../../../runs/run-folder';
import type { Monitor } from '../monitor';
import { DH_PARAMETERS } from './dh-parameters';

const CAPABILITIES = [
  'events',
  'return-path',
  'auto-converge',
  'pause-before-switchover',
  'late-block-activate',
  'dirty-bitmaps',
] as const;

export type Capability = (typeof CAPABILITIES)[number];

export type StreamSettings = Readonly<{
  capabilities: readonly Capability[];
  encrypted: boolean;
  maxBytesPerSecond?: number;
}>;

/** The id of the object that holds the key. */
export const CREDENTIALS = 'transfer-key';

const KEY_USER = 'drover';
const UNLIMITED_BYTES_PER_SECOND = 2 ** 40;
/**
 * QEMU pauses the guest once it expects to send the rest within this time. Most guests soon get down to the shorter
 * one. One that has not after a few passes over its memory gets the longer.
 */
const DOWNTIME_MS = { hoped: 20, tolerated: 300, most: 2_000_000 } as const;
const HOPEFUL_PASSES = 4;
const AT_REST = new Set(['none', 'completed', 'failed', 'cancelled']);

const streamSchema = z.object({
  /** That of the latest stream, in or out, however long ago it ended. */
  status: z.string().default('none'),
  'error-desc': z.string().optional(),
  ram: z
    .object({
      total: z.number(),
      remaining: z.number(),
      transferred: z.number(),
      'dirty-sync-count': z.number(),
      mbps: z.number(),
    })
    .optional(),
  'socket-address': z.array(z.object({ port: z.coerce.number() })).optional(),
});

export type Stream = z.infer<typeof streamSchema>;

export const queryStream = async (monitor: Monitor): Promise<Stream> =>
  streamSchema.parse(await monitor.call('query-migrate'));

export const isFlowing = ({ status }: Stream): boolean => !AT_REST.has(status);

export const hasBroken = ({ status }: Stream): boolean => status === 'failed' || status === 'cancelled';

export const causeOf = (stream: Stream): string =>
  stream['error-desc'] ?? (stream.status === 'cancelled' ? 'it was cancelled in QEMU' : 'the other end broke off');

/** The bytes of memory that are sent, and of all that there are. */
export function memorySent({ ram }: Stream): { done: number; total: number } | undefined {
  // Before its opening pass QEMU has counted nothing as remaining.
  return ram && ram.remaining > 0 ? { done: ram.total - ram.remaining, total: ram.total } : undefined;
}

/** Settings outlast a stream, so every one of them is set each time. */
export async function configureStream(monitor: Monitor, settings: StreamSettings): Promise<void> {
  const { capabilities, encrypted, maxBytesPerSecond = UNLIMITED_BYTES_PER_SECOND } = settings;
  await monitor.call('migrate-set-capabilities', {
    capabilities: CAPABILITIES.map((capability) => ({ capability, state: capabilities.includes(capability) })),
  });
  await monitor.call('migrate-set-parameters', {
    'tls-creds': encrypted ? CREDENTIALS : '',
    'max-bandwidth': maxBytesPerSecond,
    'downtime-limit': DOWNTIME_MS.hoped,
  });
}

/**
 * QEMU also wants `lastBytes`, which it sends only in the pause, to fit at the rate that it has just seen. A quiet guest
 * leaves it nothing to send, so that rate is tiny, and the limit has to make up for it.
 */
export async function relaxIfStalling(monitor: Monitor, { status, ram }: Stream, lastBytes = 0): Promise<void> {
  if (status !== 'active' || !ram || ram['dirty-sync-count'] <= HOPEFUL_PASSES) return;
  const bytesPerMs = Math.max(1, (ram.mbps * 1e6) / 8 / 1000);
  const limit = Math.min(DOWNTIME_MS.most, DOWNTIME_MS.tolerated + Math.ceil((2 * lastBytes) / bytesPerMs));
  await monitor.call('migrate-set-parameters', { 'downtime-limit': limit });
}

/** The key reaches QEMU in a file in the run's private folder, which it may read as late as the handshake. */
export async function installKey(
  monitor: Monitor,
  folder: string,
  key: string,
  endpoint: 'client' | 'server',
): Promise<void> {
  await removeKey(monitor, folder);
  const files = { [RUN_FILES.key]: `${KEY_USER}:${key}\n`, [RUN_FILES.dhParameters]: DH_PARAMETERS };
  for (const [name, text] of Object.entries(files)) {
    await writeFile(join(folder, name), text, { mode: 0o600 });
    await showToQemu(join(folder, name), 'file');
  }
  const user = endpoint === 'client' ? { username: KEY_USER } : {};
  await monitor.call('object-add', { 'qom-type': 'tls-creds-psk', id: CREDENTIALS, dir: '.', endpoint, ...user });
}

export async function removeKey(monitor: Monitor, folder: string): Promise<void> {
  await monitor.callIfNeeded('object-del', { id: CREDENTIALS });
  for (const name of [RUN_FILES.key, RUN_FILES.dhParameters]) await rm(join(folder, name), { force: true });
}

export const tcpUri = (host: string, port: number): string => `tcp:${formatAddress({ host, port })}`;

/** Tells the bridges on which port the guest now is. It is repeated, as any one frame may be lost. */
export async function announce(monitor: Monitor): Promise<void> {
  await monitor.call('announce-self', { initial: 20, max: 550, rounds: 5, step: 100 });
}
