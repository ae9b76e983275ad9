import { join } from 'node:path';
import staticFiles from '@fastify/static';
import { Module, type OnModuleInit } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { FastifyInstance } from 'fastify';
import { DASHBOARD_DIR, DashboardController } from './dashboard.controller';

@Module({ controllers: [DashboardController] })
export class DashboardModule implements OnModuleInit {
  constructor(private readonly http: HttpAdapterHost) {}

  /** A file's name has the hash of its content, so it never changes. */
  onModuleInit(): void {
    void this.http.httpAdapter.getInstance<FastifyInstance>().register(staticFiles, {
      root: join(DASHBOARD_DIR, 'assets'),
      prefix: '/assets/',
      allowedPath: (path) => /^\/\w[\w.-]{0,99}\.(css|js|svg|woff2)$/.test(path),
      preCompressed: true,
      immutable: true,
      maxAge: '365d',
      acceptRanges: false,
      etag: false,
      lastModified: false,
      decorateReply: false,
      setHeaders: (reply) => void reply.header('x-content-type-options', 'nosniff'),
    });
  }
}
