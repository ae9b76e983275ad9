import path from 'node:path';
import { defineConfig } from 'vite';

const repository = path.resolve(import.meta.dirname, '../..');

export default defineConfig({
  root: import.meta.dirname,
  logLevel: 'warn',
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
