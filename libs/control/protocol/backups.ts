// How a backup-worker gets at a host's disks. The orders say which disks it may have, and for how long. It then calls
// the host, which answers with a key and a place to connect to. So a host never connects to a worker.
import { z } from 'zod';
import { diskIdSchema, endpointSchema, idSchema, migrationKeySchema, portSchema, progressFields } from './fields';

/** Backups cut disks into blocks of this size. */
export const BLOCK_BYTES = 2 ** 20;

/**
 * The byte by which a host says what a feed's connection is for. After `nbd`, the worker is the NBD server on it. After
 * `map`, it sends the disk's size in `MAP_HEAD_BYTES`, big-endian, then a bit for each block, lowest first, and ends the
 * connection. A block whose bit is clear reads as zeros.
 */
export const FEED_REQUESTS = { nbd: 1, map: 2 } as const;
export const MAP_HEAD_BYTES = 8;

/** Both ends of a feed have TCP probe a connection that is silent for this long. */
export const FEED_KEEP_ALIVE_MS = 5000;

/** Names an instant of a disk, since which its pool keeps track of what is written. No name is used twice. */
export const checkpointSchema = z.string().regex(/^[0-9a-f]{24}$/);

/** The small files that go wherever the disks go. */
export const STATE_FILES = ['uefi.vars', 'tpm.state'] as const;

/** Each is in base64, after gzip. */
const stateFilesSchema = z.partialRecord(z.enum(STATE_FILES), z.string());

const listenerSchema = z.object({ address: endpointSchema.shape.address, port: portSchema, key: migrationKeySchema });

export const backupCallSchemas = [
  /**
   * Has the disks of a `backup` or a `restore` job served over NBD and TLS. It is repeated until the answer has the
   * export. A new `attempt` ends the export of any earlier one, and for a backup takes a new instant.
   */
  z.object({
    call: z.literal('open-export'),
    job: idSchema,
    attempt: idSchema,
    /** For a backup: the checkpoint of its last one in that store, by the name of the disk. */
    since: z.record(z.string(), checkpointSchema).optional(),
    /** For a restore: what to put beside the disks. */
    files: stateFilesSchema.optional(),
  }),
  /** The host reports this as the job's progress. It answers with an error if the attempt's export is gone or broken. */
  z.object({ call: z.literal('export-progress'), job: idSchema, attempt: idSchema, ...progressFields }),
  /**
   * Lets the worker serve a disk that is `behind`. It connects with TLS, and waits for one of `FEED_REQUESTS`.
   * It does as that says, and opens another connection. `files` are put beside a root disk that has none yet.
   */
  z.object({ call: z.literal('open-feed'), run: idSchema, disk: diskIdSchema, files: stateFilesSchema.optional() }),
] as const;

const exportSchema = listenerSchema.extend({
  disks: z.array(
    z.object({
      name: z.string(),
      /** What NBD calls it. */
      export: z.string(),
      /**
       * What may have been written since the checkpoint that was asked about. Null if that is not known for certain. A
       * `bitmap` is for NBD's `qemu:dirty-bitmap:`. `blocks` has a bit for each block, lowest first, in base64 after gzip.
       */
      changes: z.union([z.object({ bitmap: z.string() }), z.object({ blocks: z.string() })]).nullable(),
    }),
  ),
  /** A backup's. `checkpoint` is null if the disks could be given none. `whyNotQuiesced` is null if they were at rest or frozen. */
  instant: z
    .object({ checkpoint: checkpointSchema.nullable(), whyNotQuiesced: z.string().nullable(), files: stateFilesSchema })
    .optional(),
});

export const backupAnswerSchemas = {
  /** Null if it is not ready yet, or the host has yet to hear of the job. */
  openExport: z.object({ export: exportSchema.nullable() }),
  exportProgress: z.strictObject({}),
  /** Null if the host has no such disk to fill just now. `identity` goes with the key. */
  openFeed: z.object({ feed: listenerSchema.extend({ identity: z.string() }).nullable() }),
};

export type StateFiles = z.infer<typeof stateFilesSchema>;
export type DiskExport = z.infer<typeof exportSchema>;
export type Feed = NonNullable<z.infer<typeof backupAnswerSchemas.openFeed>['feed']>;
