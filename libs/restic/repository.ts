import type { ZodType } from 'zod';
import { Failure, parseJson } from '#libs/runtime';
import type { Backend } from './backends';
import { DamagedData } from './damage';
import { type Key, seal, unsealInPlace } from './format/cipher';
import { idOf, isId, packPath } from './format/names';
import type { Pack, PackBuilder } from './format/pack';
import { compressedBound, compressInto, decompress } from './format/zstd';

type DocumentFolder = 'index' | 'locks' | 'snapshots';

/** The first byte of a document that is compressed. Any other is the start of its JSON. */
const COMPRESSED = 2;
const MAX_DOCUMENT_BYTES = 256 << 20;

/** A backend and the key to its files. */
export class Repository {
  constructor(
    readonly backend: Backend,
    readonly key: Key,
    private readonly confirm?: () => Promise<void>,
  ) {}

  /** One whose documents appear only if `confirm` passes at the last moment. */
  guardedBy(confirm: () => Promise<void>): Repository {
    return new Repository(this.backend, this.key, confirm);
  }

  /** Gives `undefined` if there is no such file. */
  async read<T>(folder: DocumentFolder, id: string, schema: ZodType<T>): Promise<T | undefined> {
    if (!isId(id)) throw new Failure(`${JSON.stringify(id)} is not one of restic's ids.`);
    const box = await this.backend.load(`${folder}/${id}`);
    if (!box) return undefined;
    const text = idOf(box) === id ? unsealInPlace(this.key, box) : undefined;
    if (!text) throw new DamagedData(`The store's file ${folder}/${id} is damaged.`);
    const json = text[0] === COMPRESSED ? decompress(text.subarray(1), MAX_DOCUMENT_BYTES) : text;
    const document = schema.safeParse(json && parseJson(json.toString()));
    if (!document.success)
      throw new Failure(`The store's file ${folder}/${id} is in a form that drover does not know.`);
    return document.data;
  }

  /** Gives the file's id. */
  async write(folder: DocumentFolder, document: object): Promise<string> {
    const json = Buffer.from(JSON.stringify(document));
    const text = Buffer.allocUnsafe(1 + compressedBound(json.length));
    text[0] = COMPRESSED;
    const box = seal(this.key, text.subarray(0, 1 + compressInto(json, text.subarray(1))));
    const id = idOf(box);
    await this.backend.save(`${folder}/${id}`, box, id, this.confirm);
    return id;
  }

  /** Gives the pack, or none if the builder is empty. */
  async savePack(builder: PackBuilder): Promise<Pack[]> {
    const built = builder.finish();
    if (!built) return [];
    await this.backend.save(packPath(built.pack.id), built.bytes, built.pack.id);
    return [built.pack];
  }
}
