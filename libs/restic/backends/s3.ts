import { z } from 'zod';
import { type Folder, isId } from '../format/names';
import type { Backend } from './backend';
import type { Bandwidth } from './bandwidth';
import type { Bucket } from './location';
import { parseXml, S3Client } from './s3-client';

/** Of a thousand names each. */
const MAX_PAGES = 20_000;

const pageSchema = z.object({
  ListBucketResult: z.object({
    IsTruncated: z.enum(['true', 'false']),
    NextContinuationToken: z.string().optional(),
    Contents: z.array(z.object({ Key: z.string() })).default([]),
    CommonPrefixes: z.array(z.object({ Prefix: z.string() })).default([]),
  }),
});

type Page = z.infer<typeof pageSchema>['ListBucketResult'];

export class S3Backend implements Backend {
  private readonly client: S3Client;
  private readonly prefix: string;

  constructor(bucket: Bucket, bandwidth: Bandwidth, signal: AbortSignal) {
    this.client = new S3Client(bucket, bandwidth, signal);
    this.prefix = bucket.prefix;
  }

  async list(folder: Folder): Promise<string[]> {
    const ids: string[] = [];
    for (let pages = 0, from = {}; pages < MAX_PAGES; pages++) {
      const page = await this.page({ prefix: `${this.prefix}${folder}/`, ...from });
      ids.push(...page.Contents.map(({ Key }) => Key.slice(Key.lastIndexOf('/') + 1)).filter(isId));
      if (page.IsTruncated === 'false') return ids;
      if (!page.NextContinuationToken) break;
      from = { 'continuation-token': page.NextContinuationToken };
    }
    throw this.client.failure('its list of objects does not end');
  }

  async listRoot(): Promise<string[]> {
    const { Contents, CommonPrefixes } = await this.page({ prefix: this.prefix, delimiter: '/' });
    const keys = [...Contents.map(({ Key }) => Key), ...CommonPrefixes.map(({ Prefix }) => Prefix.slice(0, -1))];
    return keys.map((key) => key.slice(this.prefix.length)).filter(Boolean);
  }

  load(path: string): Promise<Buffer | undefined> {
    return this.client.send({ method: 'GET', key: this.prefix + path });
  }

  async loadPart(path: string, offset: number, into: Buffer): Promise<boolean> {
    const range = { offset, length: into.length };
    return (await this.client.send({ method: 'GET', key: this.prefix + path, range }))?.copy(into) === into.length;
  }

  async save(path: string, bytes: Buffer, sha256: string, confirm?: () => Promise<void>): Promise<void> {
    await confirm?.();
    await this.client.send({ method: 'PUT', key: this.prefix + path, body: { bytes, sha256 } });
  }

  async remove(path: string): Promise<void> {
    await this.client.send({ method: 'DELETE', key: this.prefix + path });
  }

  private async page(query: Readonly<Record<string, string>>): Promise<Page> {
    const body = await this.client.send({ method: 'GET', key: '', query: { 'list-type': '2', ...query } });
    const page = pageSchema.safeParse(body && parseXml(body));
    if (!page.success) throw this.client.failure('it does not answer as S3 does');
    return page.data.ListBucketResult;
  }
}
