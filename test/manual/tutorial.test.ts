// Runs the commands of the tutorial as they stand on the page, on real guests that boot tiny.
import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { sharedCluster } from '../support/cluster';
import { DROVER, Program, ROOT } from '../support/program';

/** A `text` block right after a `sh` block is how its output ends. */
const blocksOf = (page: string) =>
  [...readFileSync(join(ROOT, page), 'utf8').matchAll(/^```sh\n([^`]*)```\n(?:\n```text\n([^`]*)```)?/gm)].map(
    ([, script, ending = '']) => ({ script, ending }),
  );

const commandsOf = (page: string) => blocksOf(page).flatMap(({ script }) => script.match(/^(drover|curl) .*/gm) ?? []);

const cluster = sharedCluster(['--hosts', '2']);

test('each step of the tutorial succeeds, and prints what the page says', async () => {
  const bin = join(cluster.scratch, 'bin');
  mkdirSync(bin);
  symlinkSync(DROVER, join(bin, 'drover'));
  const env = { DROVER_DIR: cluster.dir, PATH: `${bin}:${process.env.PATH}` };
  const blocks = blocksOf('docs/tutorial.md');
  expect(blocks.filter(({ ending }) => ending)).not.toEqual([]);

  for (const { script, ending } of blocks) {
    const { status, stdout, stderr } = await new Program(['sh', '-ec', script], { cwd: ROOT, env }).endsWithin(240_000);
    expect({ script, stderr, status, ending: stdout.slice(stdout.length - ending.length) }).toMatchObject({
      script,
      stderr,
      status: 0,
      ending,
    });
  }
  expect(await cluster.up.ended).toMatchObject({ status: 0 });
});

test("the README's commands are among the tutorial's", () => {
  expect(commandsOf('README.md')).not.toEqual([]);
  expect(commandsOf('docs/tutorial.md')).toEqual(expect.arrayContaining(commandsOf('README.md')));
});
