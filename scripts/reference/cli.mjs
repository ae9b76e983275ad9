// The blocks of the CLI reference, from what each command declares for its --help.
import { Command } from 'commander';
import { CATALOG } from '../../dist/apps/cli/catalog.js';
import { declareAll } from '../../dist/apps/cli/core/input/inputs.js';
import { GLOBAL_INPUTS } from '../../dist/apps/cli/core/session.js';

/** A flag that this many commands have, in the same words, is described once. */
const SHARED_FROM = 5;

const code = (text) => `\`${text}\``;
/** Markdown would take the stars of a pattern for emphasis. */
const item = (term, help) => `- ${code(term)}: ${help.replace(/(?<=^|\s)'[^']*'/g, code)}`;
const flagItem = ({ flags, description }) => item(flags, description);

function termOf(argument) {
  const name = argument.name().toUpperCase() + (argument.variadic ? '...' : '');
  return argument.required ? name : `[${name}]`;
}

function declared(inputs) {
  const command = new Command();
  declareAll(command, inputs);
  return { args: command.registeredArguments, flags: command.options.filter(({ hidden }) => !hidden) };
}

const verbsOf = (entry) =>
  (entry.verbs ?? [entry]).map((verb) => ({
    ...verb,
    ...declared(verb.inputs),
    path: entry.verbs ? `${entry.name} ${verb.name}` : verb.name,
  }));

const verbs = Object.values(CATALOG).flat().flatMap(verbsOf);
const allFlags = verbs.flatMap(({ flags }) => flags.map(flagItem));
const shared = new Set(allFlags.filter((flag) => allFlags.filter((each) => each === flag).length >= SHARED_FROM));

function verbBlocks({ path, summary, details, aliases = [], args, flags, examples, declare }, level) {
  const heading = `${'#'.repeat(level)} ${code(['drover', path, ...args.map(termOf)].join(' '))}`;
  const original = verbs.find((verb) => verb.declare === declare).path;
  if (original !== path) return [heading, `Same as ${code(`drover ${original}`)}.`];
  const own = flags.filter((flag) => !shared.has(flagItem(flag)));
  const others = flags.filter((flag) => !own.includes(flag)).map(({ long }) => code(long));
  const items = [
    ...args
      .filter(({ description }) => !/^The \w+'s name or id$/.test(description))
      .map((arg) => item(termOf(arg), arg.description)),
    ...own.map(flagItem),
    others.length > 0 && `- [Shared flags](#shared-flags): ${others.join(', ')}`,
    aliases.length > 0 && `- Other names: ${aliases.map(code).join(', ')}`,
    `- Example: ${code(`drover ${examples[0]}`)}`,
  ];
  return [heading, `${summary}. ${details ?? ''}`.trim(), items.filter(Boolean).join('\n')];
}

function entryBlocks(entry) {
  if (!entry.verbs) return verbBlocks(verbsOf(entry)[0], 3);
  const aliases = entry.aliases ? ` Other names: ${entry.aliases.map(code).join(', ')}.` : '';
  const about = `${entry.summary}. ${entry.details ?? ''}`.trim() + aliases;
  return [`### ${code(`drover ${entry.name}`)}`, about, ...verbsOf(entry).flatMap((verb) => verbBlocks(verb, 4))];
}

export const cliPage = () => [
  '# Commands',
  'Add `--help` to any command to see the same text, with more examples. An argument such as `INSTANCE` or `HOST` is a name or an id.',
  '## Shared flags',
  'Every command takes these:',
  declared(GLOBAL_INPUTS).flags.map(flagItem).join('\n'),
  'Many commands take these, and say so below:',
  [...shared].sort().join('\n'),
  ...Object.entries(CATALOG).flatMap(([heading, entries]) => [
    `## ${heading.replace(/:$/, '')}`,
    ...entries.flatMap(entryBlocks),
  ]),
];
