// What a snapshot holds beside its disks. With `instance.json`, a cluster that never knew a guest can restore it.
import { buffer } from 'node:stream/consumers';
import { z } from 'zod';
import { clusterIn, CONTROL_PLANE_FILE } from '#libs/backup';
import { InvalidField, parseBody } from '#libs/contract/shapes';
import { idSchema, originSchema, STATE_FILES, type StateFiles, storageSchema } from '#libs/control';
import type { Label, Session, SnapshotInfo } from '#libs/disk-backup';
import {
  type Backup,
  type BackupContents,
  CONSISTENCIES,
  CONTROL_PLANE,
  type FoundBackup,
  type InstanceRequest,
  makeStorable,
  MAX_DISK_MIB,
  MODEL_PATTERN,
  NAME_PATTERN,
} from '#libs/domain';
import { Failure, pack, parseJson, unpack } from '#libs/runtime';

export const MANIFEST_FILE = 'instance.json';

export const diskFileOf = (disk: string): string => `${disk}.raw`;

const FORMAT = 'drover-backup';
const VERSION = 1;

const MIB = 2 ** 20;

/** Bounds what is read into memory: the manifest, or a state file. */
const MAX_SMALL_BYTES = 8 * MIB;

const envelopeSchema = z.object({ format: z.literal(FORMAT), version: z.int().positive() });

const nameSchema = z.string().max(128).regex(NAME_PATTERN);
const namedSchema = z.object({ id: idSchema, name: nameSchema });

const manifestSchema = envelopeSchema.extend({
  kind: z.enum(['instance', 'volume']),
  project: nameSchema,
  subject: namedSchema,
  plan: namedSchema.nullable(),
  consistency: z.enum(CONSISTENCIES),
  whyNotQuiesced: z.string().max(1000).transform(makeStorable).nullable(),
  disks: z
    .array(
      z.object({
        name: z.string().regex(/^[A-Za-z0-9-]{1,20}$/),
        sizeMiB: z.int().nonnegative().max(MAX_DISK_MIB),
        pool: storageSchema,
        keep: z.boolean(),
      }),
    )
    .min(1)
    .max(9),
  request: z.unknown(),
  origin: originSchema.nullable(),
  defaultCpu: z.string().regex(MODEL_PATTERN).nullable(),
});

export type Manifest = Readonly<Omit<z.infer<typeof manifestSchema>, 'format' | 'version'>>;

export const encodeManifest = (manifest: Manifest): Buffer =>
  Buffer.from(`${JSON.stringify({ format: FORMAT, version: VERSION, ...manifest }, null, 2)}\n`);

function decodeManifest(bytes: Buffer): Manifest {
  const json = parseJson(bytes.toString());
  const { data: envelope } = envelopeSchema.safeParse(json);
  if (!envelope) throw new Failure(`Its ${MANIFEST_FILE} is not one of drover's.`);
  if (envelope.version > VERSION)
    throw new Failure(
      `It was made by a newer drover: its format is ${envelope.version}, not ${VERSION}. Upgrade this one.`,
    );
  const { data, error } = manifestSchema.safeParse(json);
  if (!data) throw new Failure(`Its ${MANIFEST_FILE} has no valid "${error.issues[0]?.path.join('.') ?? ''}".`);
  return data;
}

/** So that `restic snapshots --tag` and `--host` find what people look for. */
export const labelOf = ({ id, kind, project, subject }: Backup, timeMs: number): Label => ({
  hostname: subject.name,
  tags: ['drover', kind, `backup=${id}`, ...(project === null ? [] : [`project=${project}`])],
  timeMs,
});

export const backupIdOf = ({ tags }: SnapshotInfo): string | undefined =>
  tags.find((tag) => tag.startsWith('backup='))?.slice('backup='.length);

type Listing = ReadonlyMap<string, number>;

const listingOf = async (session: Session, snapshot: string): Promise<Listing> =>
  new Map((await session.files(snapshot)).map(({ name, bytes }) => [name, bytes]));

async function readSmall(session: Session, snapshot: string, listing: Listing, name: string): Promise<Buffer> {
  const bytes = listing.get(name);
  if (bytes === undefined || bytes > MAX_SMALL_BYTES) throw new Failure(`Its ${name} is missing, or is too large.`);
  return buffer(session.readFile(snapshot, name));
}

/** A stopped disk catches up with a larger size only when it next boots, so the log's size may be the larger. */
async function readManifest(session: Session, snapshot: string, listing: Listing): Promise<Manifest> {
  const manifest = decodeManifest(await readSmall(session, snapshot, listing, MANIFEST_FILE));
  const disks = manifest.disks.map((disk) => {
    const bytes = listing.get(diskFileOf(disk.name));
    if (bytes === undefined) throw new Failure(`Its ${diskFileOf(disk.name)} is missing.`);
    return { ...disk, sizeMiB: Math.max(disk.sizeMiB, Math.ceil(bytes / MIB)) };
  });
  return { ...manifest, disks };
}

function parseRequest(given: unknown): InstanceRequest {
  try {
    return parseBody('CreateInstanceRequest', given);
  } catch (error) {
    throw error instanceof InvalidField
      ? new Failure(`Its ${MANIFEST_FILE} is not valid: request.${error.message}`)
      : error;
  }
}

export async function readContents(session: Session, snapshot: string): Promise<BackupContents> {
  const listing = await listingOf(session, snapshot);
  const { kind, request, origin, defaultCpu, disks } = await readManifest(session, snapshot, listing);
  const hasTpmState = listing.has('tpm.state' satisfies keyof StateFiles);
  return { request: kind === 'instance' ? parseRequest(request) : null, origin, defaultCpu, disks, hasTpmState };
}

/** Another cluster's control plane is another subject, so that this one's retention leaves its backups alone. */
function controlPlaneOf(snapshot: SnapshotInfo, ownCluster: string): FoundBackup['subject'] {
  const cluster = clusterIn(snapshot);
  const name = `${CONTROL_PLANE.name}.${cluster}`;
  return cluster === ownCluster ? CONTROL_PLANE : { id: name, name };
}

/** A snapshot as a backup, for a log that does not have it. */
export async function readBackup(session: Session, snapshot: SnapshotInfo, ownCluster: string): Promise<FoundBackup> {
  const { id, original, timeMs } = snapshot;
  const listing = await listingOf(session, id);
  const unknown = { readBytes: null, storedBytes: null, checkpoint: null };
  const common = { snapshot: id, original: original ?? id, at: timeMs, ...unknown };
  const sizeBytes = listing.get(CONTROL_PLANE_FILE);
  if (sizeBytes !== undefined) {
    const stored = { ...common, consistency: 'quiesced', whyNotQuiesced: null, disks: [], sizeBytes } as const;
    return { kind: 'control-plane', project: null, subject: controlPlaneOf(snapshot, ownCluster), plan: null, stored };
  }
  const { kind, project, subject, plan, consistency, whyNotQuiesced, disks } = await readManifest(session, id, listing);
  const stored = {
    ...{ ...common, consistency, whyNotQuiesced },
    disks: disks.map(({ name, sizeMiB }) => ({ name, sizeMiB, volume: null })),
    sizeBytes: disks.reduce((sum, { name }) => sum + (listing.get(diskFileOf(name)) ?? 0), 0),
  };
  return { kind, project, subject, plan, stored };
}

/** From a host's answer to what goes in a snapshot. */
export const unpackState = (files: StateFiles): Record<string, Buffer> =>
  Object.fromEntries(Object.entries(files).map(([name, packed]) => [name, unpack(packed, MAX_SMALL_BYTES)]));

/** From a snapshot to what a host is given. */
export async function readState(session: Session, snapshot: string): Promise<StateFiles> {
  const listing = await listingOf(session, snapshot);
  const files: StateFiles = {};
  for (const name of STATE_FILES.filter((each) => listing.has(each)))
    files[name] = pack(await readSmall(session, snapshot, listing, name));
  return files;
}
