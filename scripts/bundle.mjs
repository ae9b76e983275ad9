// Bundles the compiler's output with the packages that it imports, since loading thousands of files would be most of a
// start. Each `import()` begins a new file, so a command reads only the code that it runs. Nothing is minified, and each
// module is under a comment with its path, so a stack trace can be followed.
import { readdirSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { build } from 'rolldown';

const read = (...parts) => readFileSync(path.join(...parts), 'utf8');

/** Each `NAME-main.ts` is a helper process or thread, which is started by `helperPath(NAME)`. */
const helpers = ['dist/apps', 'dist/libs']
  .flatMap((root) => readdirSync(root, { recursive: true }).map((file) => `${root}/${file}`))
  .filter((file) => file.endsWith('-main.js'));

/** The packages' licences ask that their notices go with each copy. */
const licences = {
  name: 'licences',
  generateBundle() {
    const folders = [...this.getModuleIds()].flatMap((id) => /^\/.*\/node_modules\/(?:@[^/]+\/)?[^/]+/.exec(id) ?? []);
    const notices = [...new Set(folders)].sort().map((folder) => {
      const { name, version, license } = JSON.parse(read(folder, 'package.json'));
      const files = readdirSync(folder).filter((file) => /^(licen[cs]e|notice)/i.test(file));
      return [`# ${name} ${version} (${license})`, ...files.map((file) => read(folder, file))].join('\n\n');
    });
    this.emitFile({ type: 'asset', fileName: 'LICENSES.txt', source: notices.join('\n\n') });
  },
};

await build({
  input: ['dist/apps/cli/main.js', ...helpers],
  platform: 'node',
  // The `dependencies` are the few packages that need their own files when they run, so npm installs those.
  external: Object.keys(JSON.parse(read('package.json')).dependencies).map((name) => new RegExp(`^${name}(/|$)`)),
  // Nest and TypeORM name many drivers that they load only if asked to. The compiler has checked drover's own imports.
  checks: { unresolvedImport: false },
  plugins: [licences],
  // Node.js reads ASCII faster than UTF-8.
  output: { dir: 'dist/bundle', cleanDir: true, format: 'cjs', keepNames: true, charset: 'ascii', comments: false },
});
