import { randomBytes } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Controller, Get, Res } from '@nestjs/common';
import type { FastifyReply } from 'fastify';
import { PACKAGE_ROOT } from '#libs/runtime';
import { Public } from '../access/access.guard';

export const DASHBOARD_DIR = join(PACKAGE_ROOT, 'dist', 'dashboard');

const SECTIONS = [
  ...['instances', 'volumes', 'pools', 'jobs', 'trash', 'hosts', 'groups', 'services', 'usage', 'events'],
  ...['backups', 'backup-plans', 'stores'],
];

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

/** Each of the dashboard's views has a URL, and all of those give the same page. */
@Public()
@Controller()
export class DashboardController {
  @Get(['/', ...SECTIONS.flatMap((section) => [`/${section}`, `/${section}/*`])])
  async page(@Res({ passthrough: true }) reply: FastifyReply): Promise<string> {
    const nonce = randomBytes(16).toString('base64');
    const page = await readFile(join(DASHBOARD_DIR, 'index.html'), 'utf8');
    reply.headers({
      'content-type': 'text/html; charset=utf-8',
      'content-security-policy': policyWith(nonce),
      'cache-control': 'no-store',
      'referrer-policy': 'no-referrer',
      'x-content-type-options': 'nosniff',
    });
    return page.replace('STYLE_NONCE', nonce);
  }
}
