import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { gzipSync } from 'node:zlib';
import { defineConfig } from 'vite';

const repository = path.resolve(import.meta.dirname, '../..');

/** The gateway sends the compressed copy of a file to a browser that takes it. */
const compress = {
  name: 'compress',
  writeBundle({ dir }, bundle) {
    for (const name of Object.keys(bundle).filter((each) => /\.(css|js|svg)$/.test(each)))
      writeFileSync(path.join(dir, `${name}.gz`), gzipSync(readFileSync(path.join(dir, name))));
  },
};

/** noVNC's licence file only points to its terms, and to those of the code within it. They must go with each copy. */
const noVncNotices = {
  name: 'novnc-notices',
  writeBundle({ dir }) {
    const read = (file) => readFileSync(path.join(repository, 'node_modules/@novnc/novnc', file), 'utf8');
    const source = `noVNC is included unchanged. Its source is the npm package @novnc/novnc ${JSON.parse(read('package.json')).version}, and is at https://github.com/novnc/noVNC.`;
    const [ofDes] = read('core/crypto/des.js').split('*/');
    const notices = ['## More on noVNC', source, read('docs/LICENSE.MPL-2.0'), read('vendor/pako/LICENSE'), ofDes];
    appendFileSync(path.join(dir, 'LICENSES.md'), `\n${notices.join('\n\n')}\n`);
  },
};

export default defineConfig({
  root: import.meta.dirname,
  logLevel: 'warn',
  plugins: [compress, noVncNotices],
  resolve: { alias: [{ find: /^#libs\/(.*)$/, replacement: path.join(repository, 'libs/$1/index.ts') }] },
  build: {
    outDir: path.join(repository, 'dist/dashboard'),
    emptyOutDir: true,
    // The content security policy allows no data: URLs.
    assetsInlineLimit: 0,
    cssTarget: ['chrome123', 'firefox124', 'safari17.5'],
    license: { fileName: 'LICENSES.md' },
    reportCompressedSize: false,
    rolldownOptions: { checks: { moduleLevelDirective: false, pluginTimings: false } },
  },
});
