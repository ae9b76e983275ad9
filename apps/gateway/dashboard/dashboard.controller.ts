import { randomBytes } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { extname, join } from 'node:path';
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import { Controller, Get, Headers, Param, Res } from '@nestjs/common';
import type { FastifyReply } from 'fastify';
import { codeOf, PACKAGE_ROOT } from '#libs/runtime';
import { noSuchRoute } from '../http/problems';

const FOLDER = join(PACKAGE_ROOT, 'dist', 'dashboard');

const SECTIONS = ['instances', 'hosts', 'groups', 'services', 'usage', 'events'];

const TYPES: Readonly<Record<string, string>> = {
  '.css': 'text/css; charset=utf-8',
  '.js': 'text/javascript; charset=utf-8',
  '.svg': 'image/svg+xml',
  '.woff2': 'font/woff2',
};

/** The nonce is for the styles that the terminal makes as it runs. No script has one. */
const policyWith = (nonce: string): string =>
  [
    "default-src 'none'",
    "script-src 'self'",
    `style-src 'self' 'nonce-${nonce}'`,
    "img-src 'self'",
    "font-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
  ].join('; ');

type Asset = Readonly<{ plain: Buffer; packed: Buffer }>;

async function readBuilt(path: string): Promise<Buffer> {
  return readFile(join(FOLDER, path)).catch((error: unknown) => {
    throw codeOf(error) === 'ENOENT' ? noSuchRoute('GET', `/${path}`) : error;
  });
}

/** The dashboard's files. Each of its views has a URL, and all of those give the same page. */
@Controller()
export class DashboardController {
  private readonly assets = new Map<string, Asset>();

  @Get(['/', ...SECTIONS.flatMap((section) => [`/${section}`, `/${section}/*`])])
  async page(@Res({ passthrough: true }) reply: FastifyReply): Promise<string> {
    const nonce = randomBytes(16).toString('base64');
    const page = String(await readBuilt('index.html'));
    reply.headers({
      'content-type': 'text/html; charset=utf-8',
      'content-security-policy': policyWith(nonce),
      'cache-control': 'no-store',
      'referrer-policy': 'no-referrer',
      'x-content-type-options': 'nosniff',
    });
    return page.replace('STYLE_NONCE', nonce);
  }

  /** A file's name has the hash of its content, so it never changes. */
  @Get('/assets/:file')
  async asset(
    @Param('file') file: string,
    @Headers('accept-encoding') encodings: string | undefined,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<Buffer> {
    const type = /^\w[\w.-]{0,99}$/.test(file) ? TYPES[extname(file)] : undefined;
    if (type === undefined) throw noSuchRoute('GET', `/assets/${file}`);
    const { plain, packed } = this.assets.get(file) ?? (await this.load(file));
    const takesGzip = /\bgzip\b(?!;q=0(,|$))/.test(encodings ?? '');
    reply.headers({
      'content-type': type,
      'cache-control': 'public, max-age=31536000, immutable',
      'x-content-type-options': 'nosniff',
      vary: 'accept-encoding',
      ...(takesGzip && { 'content-encoding': 'gzip' }),
    });
    return takesGzip ? packed : plain;
  }

  private async load(file: string): Promise<Asset> {
    const plain = await readBuilt(`assets/${file}`);
    const asset = { plain, packed: await promisify(gzip)(plain) };
    this.assets.set(file, asset);
    return asset;
  }
}
