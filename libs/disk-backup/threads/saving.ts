// The tasks that write packs. Each gives its pack only once that is in the store.
import { type BlobType, encodeTree, idOf, inParallel, PackBuilder, sealedBound } from '#libs/restic';
import { BLOCK_BYTES, blockLength, bufferOf, ZERO_ID, ZEROS } from '../blocks';
import { blockSpares, type Context, PACK_BYTES, packSpares, withDisk } from './context';
import type { Stored, Tasks } from './messages';

const READS_AT_ONCE = 3;

export function saveBlocks({ link, blocks }: Tasks['saveBlocks']['input'], context: Context): Promise<Stored> {
  const { repository, signal } = context;
  return withDisk(link, signal, (disk) =>
    packSpares.lend(PACK_BYTES, async (space) => {
      const builder = new PackBuilder(repository.key, 'data', space);
      function* whileThereIsRoom(): Generator<[number, number]> {
        for (const entry of blocks.entries()) {
          if (builder.freeBytes < READS_AT_ONCE * sealedBound(BLOCK_BYTES)) return;
          yield entry;
        }
      }
      const ids: string[] = [];
      await inParallel(whileThereIsRoom(), READS_AT_ONCE, ([at, block]) =>
        blockSpares.lend(blockLength(block, link.bytes), async (plain) => {
          await disk.read(block * BLOCK_BYTES, plain);
          const id = (ids[at] = plain.equals(ZEROS) ? ZERO_ID : idOf(plain));
          const [isNew] = await context.claim([id]);
          if (isNew) builder.add(id, plain);
          context.advance(plain.length);
        }),
      );
      return { ids, packs: await repository.savePack(builder) };
    }),
  );
}

async function saveBlobs(type: BlobType, plains: readonly Buffer[], context: Context): Promise<Stored> {
  const blobs = plains.map((plain) => ({ plain, id: idOf(plain) }));
  const ids = blobs.map(({ id }) => id);
  const areNew = await context.claim(ids);
  const fresh = blobs.filter((_, at) => areNew[at]);
  const space = Buffer.allocUnsafeSlow(fresh.reduce((sum, { plain }) => sum + sealedBound(plain.length), 0));
  const builder = new PackBuilder(context.repository.key, type, space);
  for (const { id, plain } of fresh) builder.add(id, plain);
  return { ids, packs: await context.repository.savePack(builder) };
}

export function saveBytes({ bytes, lengths }: Tasks['saveBytes']['input'], context: Context): Promise<Stored> {
  let end = 0;
  const plains = lengths.map((length) => bufferOf(bytes).subarray(end, (end += length)));
  return saveBlobs('data', plains, context);
}

export const saveTree = ({ files, timeMs }: Tasks['saveTree']['input'], context: Context): Promise<Stored> =>
  saveBlobs('tree', [encodeTree(files, timeMs)], context);
