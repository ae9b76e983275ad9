import { isAbsolute } from 'node:path';
import { Failure } from '#libs/runtime';

export type S3Login = Readonly<{
  /** Such as `https://s3.example.org:9000`. Null is Amazon's. */
  endpoint: string | null;
  region: string | null;
  accessKeyId: string;
  secretAccessKey: string;
}>;

/** `url` is an absolute path, or `s3://BUCKET/PATH`. */
export type Address = Readonly<{ url: string; s3?: S3Login }>;

/** `prefix` is empty, or ends with a slash. */
export type Bucket = S3Login & Readonly<{ origin: URL; bucket: string; prefix: string }>;

export const DEFAULT_REGION = 'us-east-1';

function originOf({ endpoint, region }: S3Login): URL {
  if (region !== null && !/^[\w-]+$/.test(region)) throw new Failure(`${JSON.stringify(region)} is not a region.`);
  const text = endpoint ?? `s3.${region ?? DEFAULT_REGION}.amazonaws.com`;
  const whole = text.includes('://') ? text : `https://${text}`;
  const origin = URL.canParse(whole) ? new URL(whole) : undefined;
  if (!origin || !/^https?:$/.test(origin.protocol) || origin.href !== `${origin.origin}/`)
    throw new Failure('An S3 endpoint is http://HOST[:PORT] or https://HOST[:PORT], with nothing else.');
  return origin;
}

/** Gives `undefined` for a folder. */
export function bucketOf({ url, s3 }: Address): Bucket | undefined {
  if (isAbsolute(url)) return undefined;
  const [bucket = '', ...path] = url.slice('s3://'.length).split('/').filter(Boolean);
  if (!url.startsWith('s3://') || !/^\w[\w.-]*$/.test(bucket) || path.some((part) => /^\.\.?$/.test(part)))
    throw new Failure(`A store is an absolute path or s3://BUCKET/PATH, and ${url} is neither.`);
  // Without one, restic would go looking for a login in files and on the network.
  if (!s3?.accessKeyId || !s3.secretAccessKey)
    throw new Failure(`The store ${url} needs an access key and its secret.`);
  return { ...s3, origin: originOf(s3), bucket, prefix: path.map((part) => `${part}/`).join('') };
}

/** Refuses a malformed address, and gives a sound one as restic spells it. */
export function checkUrl(address: Address): string {
  const found = bucketOf(address);
  if (!found) return `local:${address.url}`;
  const path = `${found.bucket}/${found.prefix}`.split('/').slice(0, -1).map(encodeURIComponent).join('/');
  return `s3:${found.origin.href}${path}`;
}
