import { createReadStream } from 'node:fs';
import { Controller, Get, Header, Param, StreamableFile } from '@nestjs/common';
import { openApiDocument } from '#libs/contract/shapes';
import { VERSION } from '#libs/runtime';
import { Public } from '../access/access.guard';
import { noSuchRoute } from '../http/problems';

const ASSETS = new Map([
  ['swagger-ui.css', 'text/css'],
  ['swagger-ui-bundle.js', 'text/javascript'],
]);

const PAGE = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<title>drover API</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="/docs/swagger-ui.css">
<div id="docs"></div>
<script src="/docs/swagger-ui-bundle.js"></script>
<script>SwaggerUIBundle({ url: '/openapi.json', dom_id: '#docs', validatorUrl: null });</script>
</html>
`;

/** The API's own description, with nothing fetched from elsewhere. */
@Public()
@Controller()
export class DocsController {
  @Get('/openapi.json')
  document(): object {
    return openApiDocument(VERSION);
  }

  @Get('/docs')
  @Header('content-type', 'text/html; charset=utf-8')
  page(): string {
    return PAGE;
  }

  @Get('/docs/:file')
  asset(@Param('file') file: string): StreamableFile {
    const type = ASSETS.get(file);
    if (!type) throw noSuchRoute('GET', `/docs/${file}`);
    return new StreamableFile(createReadStream(require.resolve(`swagger-ui-dist/${file}`)), { type });
  }
}
