// Signs and sends requests with the login that it is given. It looks for no other, and follows no redirect.
import { type IncomingMessage, request as httpRequest } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { sign } from 'aws4';
import { XMLParser } from 'fast-xml-parser';
import { z } from 'zod';
import { escapeControls, Failure, messageOf } from '#libs/runtime';
import { MAX_FILE_BYTES } from './backend';
import type { Bandwidth } from './bandwidth';
import { type Bucket, DEFAULT_REGION } from './location';

export type S3Request = Readonly<{
  method: 'GET' | 'PUT' | 'DELETE';
  key: string;
  query?: Readonly<Record<string, string>>;
  body?: Readonly<{ bytes: Buffer; sha256: string }>;
  range?: Readonly<{ offset: number; length: number }>;
}>;

type Answer = Readonly<{ status: number; body: Buffer }>;

const RETRY_PAUSES_MS = [200, 1000, 3000, 8000];
const SILENCE_MS = 60_000;
const MAX_ERROR_BYTES = 64 << 10;

const ABSENT = ['NoSuchKey', 'InvalidRange'];
const PASSING = ['RequestTimeout', 'SlowDown', 'IncompleteBody', 'XAmzContentSHA256Mismatch'];
const CAUSES: Readonly<Record<string, string>> = {
  NoSuchBucket: 'there is no such bucket',
  InvalidAccessKeyId: 'it refused the login: the access key is not known',
  SignatureDoesNotMatch: 'it refused the login: the secret is wrong',
  AccessDenied: 'it refused the login: access is denied',
  PermanentRedirect: 'the bucket is in another region',
};

const errorSchema = z.object({ Error: z.object({ Code: z.string(), Message: z.string().catch('') }) });

export function parseXml(body: Buffer): unknown {
  const isArray = (name: string): boolean => ['Contents', 'CommonPrefixes'].includes(name);
  try {
    return new XMLParser({ parseTagValue: false, isArray }).parse(body);
  } catch {
    return undefined;
  }
}

const encode = (text: string): string =>
  encodeURIComponent(text).replace(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`);

/** Amazon wants the bucket in the host's name, but its certificate does not cover a name with dots. */
function urlOf({ endpoint, origin, bucket }: Bucket, { key, query = {} }: S3Request): URL {
  const root = endpoint === null && !bucket.includes('.') ? `https://${bucket}.${origin.host}` : origin.href + bucket;
  const pairs = Object.entries(query).map(([name, value]) => `${name}=${encode(value)}`);
  return new URL(`${root}/${key.split('/').map(encode).join('/')}${pairs.length > 0 ? '?' : ''}${pairs.join('&')}`);
}

export class S3Client {
  constructor(
    private readonly bucket: Bucket,
    private readonly bandwidth: Bandwidth,
    private readonly signal: AbortSignal,
  ) {}

  /** Gives the body, or `undefined` if the object or the range is not there. */
  async send(request: S3Request): Promise<Buffer | undefined> {
    for (let attempt = 0; ; attempt++) {
      const { status, body } = await this.exchange(request).catch((error: unknown) => {
        this.signal.throwIfAborted();
        return { status: 0, body: Buffer.from(messageOf(error) || 'it cannot be reached') };
      });
      if (status === (request.range ? 206 : 200) || status === 204) return body;
      const { Code = '', Message = '' } = errorSchema.safeParse(parseXml(body)).data?.Error ?? {};
      if (request.method !== 'PUT' && ABSENT.includes(Code)) return undefined;
      const mayPass = [0, 408, 429, 500, 502, 503, 504].includes(status) || PASSING.includes(Code);
      const pauseMs = mayPass ? RETRY_PAUSES_MS[attempt] : undefined;
      if (pauseMs === undefined)
        throw this.failure(CAUSES[Code] ?? (status === 0 ? String(body) : `${status} ${Code} ${Message}`.trim()));
      await sleep(pauseMs, undefined, { signal: this.signal });
    }
  }

  failure(cause: string): Failure {
    const { bucket, origin } = this.bucket;
    return new Failure(`Cannot use the bucket ${bucket} at ${origin.origin}: ${escapeControls(cause.slice(0, 300))}`);
  }

  private async exchange(request: S3Request): Promise<Answer> {
    const { method, body, range } = request;
    const { accessKeyId, secretAccessKey, region } = this.bucket;
    const url = urlOf(this.bucket, request);
    const given = {
      ...(body && { 'Content-Length': body.bytes.length, 'X-Amz-Content-Sha256': body.sha256 }),
      ...(range && { Range: `bytes=${range.offset}-${range.offset + range.length - 1}` }),
    };
    const place = { host: url.host, path: url.pathname + url.search, region: region ?? DEFAULT_REGION };
    const { headers } = sign({ ...place, service: 's3', method, headers: given }, { accessKeyId, secretAccessKey });
    const options = { method, headers, signal: this.signal, timeout: SILENCE_MS };
    const outgoing = (url.protocol === 'https:' ? httpsRequest : httpRequest)(url, options);
    const answered = new Promise<IncomingMessage>((resolve, reject) => {
      outgoing.on('response', resolve).on('error', reject);
      outgoing.on('timeout', () => outgoing.destroy(new Error('it does not answer')));
    });
    // A server may refuse before it has read the body, and its answer says more than the broken pipe.
    pipeline(this.bandwidth.pace(body?.bytes ?? Buffer.alloc(0), this.signal), outgoing).catch(() => undefined);
    try {
      return await this.receive(await answered, range?.length ?? MAX_FILE_BYTES);
    } finally {
      if (!outgoing.writableFinished) outgoing.destroy();
    }
  }

  private async receive(incoming: IncomingMessage, maxBytes: number): Promise<Answer> {
    const status = incoming.statusCode ?? 0;
    const chunks: Buffer[] = [];
    let length = 0;
    for await (const chunk of incoming as AsyncIterable<Buffer>) {
      length += chunk.length;
      if (length > (status < 300 ? maxBytes : MAX_ERROR_BYTES)) throw new Error('it sent more than was asked for');
      chunks.push(chunk);
      await this.bandwidth.take(chunk.length, this.signal);
    }
    return { status, body: Buffer.concat(chunks) };
  }
}
