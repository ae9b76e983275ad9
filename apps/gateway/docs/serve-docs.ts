import type { INestApplication } from '@nestjs/common';
import { type OpenAPIObject, SwaggerModule } from '@nestjs/swagger';
import { VERSION } from '#libs/runtime';
import { openApiDocument } from './openapi';

/** Serves /openapi.json and /docs, which need no token and fetch nothing from elsewhere. */
export function serveDocs(app: INestApplication): void {
  let document: Promise<OpenAPIObject> | undefined;
  SwaggerModule.setup(
    'docs',
    app,
    { openapi: '', info: { title: '', version: '' }, paths: {} },
    {
      // Writing it takes a tenth of a second, so that waits for its first reader. Only this hook may be asynchronous.
      patchDocumentOnRequest: () => (document ??= openApiDocument(VERSION)),
      raw: ['json'],
      jsonDocumentUrl: 'openapi.json',
      customSiteTitle: 'drover API',
      swaggerOptions: { validatorUrl: null, layout: 'BaseLayout' },
    },
  );
}
