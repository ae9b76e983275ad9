import { readFileSync, writeFileSync } from 'node:fs';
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

export default defineConfig({
  root: import.meta.dirname,
  logLevel: 'warn',
  plugins: [compress],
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
