import { z } from 'zod';
import type { CreateInstanceRequest } from '#libs/contract';
import { InvalidField, parseBody } from '#libs/contract/shapes';
import { originSchema } from '#libs/control';
import type { InstanceRequest, Origin } from '#libs/domain';
import { type ApiProblem, invalid } from '../http/problems';

export const MANIFEST_ENTRY = 'manifest.json';
/** The entries of the files that lie beside a root disk, by their keys in the manifest. */
export const STATE_ENTRIES = [
  ['variables', 'uefi-variables.qcow2'],
  ['tpm', 'tpm-state.qcow2'],
] as const;
export const MAX_MANIFEST_BYTES = 2 ** 20;

const FORMAT = 'drover-instance';
const VERSION = 2;

const envelopeSchema = z.object({ format: z.literal(FORMAT), version: z.int().positive() });

const blobSchema = z.strictObject({
  digest: z.string().regex(/^sha256:[0-9a-f]{64}$/),
  sizeBytes: z.int().positive(),
});

const diskSchema = blobSchema.extend({ name: z.string() });

/** Version 1 has no `origin`, `variables` or `tpm`. */
const manifestSchema = z.strictObject({
  ...envelopeSchema.shape,
  request: z.unknown(),
  origin: originSchema.optional(),
  disks: z.array(diskSchema),
  variables: blobSchema.optional(),
  tpm: blobSchema.optional(),
});

export type ListedBlob = z.infer<typeof blobSchema>;
type ManifestDisk = z.infer<typeof diskSchema>;
export type Manifest = Readonly<{
  request: InstanceRequest;
  origin?: Origin;
  disks: readonly ManifestDisk[];
  variables?: ListedBlob;
  tpm?: ListedBlob;
}>;

export const entryOf = ({ name }: Pick<ManifestDisk, 'name'>): string => `disks/${name}.qcow2`;

/** By the names of their entries. */
export const blobsOf = (manifest: Manifest): ReadonlyMap<string, ListedBlob> =>
  new Map([
    ...manifest.disks.map((disk) => [entryOf(disk), disk] as const),
    ...STATE_ENTRIES.flatMap(([key, entry]) => (manifest[key] ? [[entry, manifest[key]] as const] : [])),
  ]);

export const badExport = (fault: string): ApiProblem => invalid('body', fault);

export const notAnExport = (why: string): ApiProblem => badExport(`is not an exported instance: ${why}`);

const badManifest = (fault: string): ApiProblem => badExport(`its manifest is not valid: ${fault}`);

export const encodeManifest = (manifest: Manifest): Buffer =>
  Buffer.from(`${JSON.stringify({ format: FORMAT, version: VERSION, ...manifest }, null, 2)}\n`);

export function decodeManifest(bytes: Buffer): Manifest {
  const json = parseJson(bytes);
  const { data: envelope } = envelopeSchema.safeParse(json);
  if (!envelope) throw notAnExport(`its manifest lacks the format "${FORMAT}" or a version`);
  if (envelope.version > VERSION) {
    throw badExport(`is an export of version ${envelope.version}, and this drover reads up to ${VERSION}. Upgrade it`);
  }
  const { data, error } = manifestSchema.safeParse(json);
  if (!data) {
    const [issue] = error.issues;
    throw badManifest(`${issue?.path.join('.')}: ${issue?.message.slice(0, 200).toWellFormed()}`);
  }
  const request = parseRequest(data.request);
  const names = ['root', ...(request.disks ?? []).map(({ name }) => name)];
  if (data.disks.length !== names.length || data.disks.some(({ name }, index) => name !== names[index])) {
    throw badManifest(`disks: must be those of its request, which are ${names.join(', ')}`);
  }
  return { request, origin: data.origin, disks: data.disks, variables: data.variables, tpm: data.tpm };
}

function parseJson(bytes: Buffer): unknown {
  try {
    return JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(bytes));
  } catch {
    throw badManifest('it is not JSON in UTF-8');
  }
}

function parseRequest(given: unknown): CreateInstanceRequest {
  try {
    const request = parseBody('CreateInstanceRequest', given);
    if (request.count !== undefined) throw new InvalidField('count', 'an export holds one instance');
    return request;
  } catch (error) {
    throw error instanceof InvalidField ? badManifest(`request.${error.message}`) : error;
  }
}
