import { z } from 'zod';
import type { Repository } from '../repository';
import { SEAL_BYTES } from './cipher';
import { idSchema } from './names';
import type { Pack } from './pack';

/** It keeps a file below restic's 8 MiB. */
const BLOBS_PER_FILE = 40_000;

const lengthSchema = z.uint32();
const blobSchema = z.object({
  id: idSchema,
  type: z.enum(['data', 'tree']),
  offset: lengthSchema,
  length: lengthSchema.min(SEAL_BYTES),
  uncompressed_length: lengthSchema.optional(),
});
const indexSchema = z.object({ packs: z.array(z.object({ id: idSchema, blobs: z.array(blobSchema) })).nullish() });

export async function readIndexFile(repository: Repository, file: string): Promise<Pack[] | undefined> {
  const index = await repository.read('index', file, indexSchema);
  if (!index) return undefined;
  return (index.packs ?? []).map((pack) => ({
    id: pack.id,
    blobs: pack.blobs.map(({ id, type, offset, length, uncompressed_length: plainLength = 0 }) => ({
      id,
      type,
      offset,
      length,
      plainLength: plainLength || length - SEAL_BYTES,
      isCompressed: plainLength > 0,
    })),
  }));
}

function* groupsOf(packs: readonly Pack[]): Generator<Pack[]> {
  let [group, count]: [Pack[], number] = [[], 0];
  for (const pack of packs) {
    if (count > 0 && count + pack.blobs.length > BLOBS_PER_FILE) {
      yield group;
      [group, count] = [[], 0];
    }
    group.push(pack);
    count += pack.blobs.length;
  }
  if (group.length > 0) yield group;
}

/** Gives the packs of each file that it wrote. They must be in the store already. */
export async function writeIndexFiles(repository: Repository, all: readonly Pack[]): Promise<Map<string, Pack[]>> {
  const written = new Map<string, Pack[]>();
  for (const group of groupsOf(all)) {
    const packs = group.map((pack) => ({
      id: pack.id,
      blobs: pack.blobs.map(({ id, type, offset, length, plainLength, isCompressed }) => ({
        id,
        type,
        offset,
        length,
        uncompressed_length: isCompressed ? plainLength : undefined,
      })),
    }));
    written.set(await repository.write('index', { packs }), group);
  }
  return written;
}
