// The commands that a page of the manual gives for a machine. Each such block begins with a line like `# On each host`.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from './program';

export type Block = { heading: string; where: string; script: string };

export const blocksOf = (page: string): Block[] =>
  readFileSync(join(ROOT, 'docs', 'how-to', `${page}.md`), 'utf8')
    .split(/^#{2,} /m)
    .flatMap((section) =>
      [...section.matchAll(/^```sh\n# On (.*)\n([^]*?)^```/gm)].map(([, where, script]) => ({
        heading: section.split('\n')[0],
        where,
        script,
      })),
    );
