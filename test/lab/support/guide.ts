// Plays an operator who has a root shell on each machine, and the manual open.
import { join } from 'node:path';
import { version } from '#package';
import { blocksOf } from '../../support/guide';
import { ROOT } from '../../support/program';
import { type Machine, report } from './machine';

/** The machines that the manual means by each of its phrases. */
export type Places = Record<string, Machine[]>;

export async function follow(
  page: string,
  headings: string[],
  places: Places,
  adapt = (script: string) => script,
): Promise<string> {
  let printed = '';
  for (const heading of headings) {
    const blocks = blocksOf(page).filter((block) => block.heading === heading);
    if (blocks.length === 0) throw new Error(`${page}.md has no commands under "${heading}".`);
    for (const { where, script } of blocks) {
      const tokens = [...new Set(printed.match(/drover-join\.\S+/g))];
      const run = (machine: Machine, index: number) => machine.sh(adapt(script).replace(/\bTOKEN\b/, tokens[index]));
      printed = (await Promise.all(places[where].map(run))).join('');
      report(`Followed "${heading}" on ${where}`);
    }
  }
  return printed;
}

export async function installPackage(places: Places): Promise<void> {
  const name = `drover_${version}_amd64.deb`;
  await Promise.all(places['every machine'].map((machine) => machine.copy(join(ROOT, 'dist', name), name)));
  await follow('deploy', ['Install'], places);
}
