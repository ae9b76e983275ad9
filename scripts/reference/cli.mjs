// The blocks of the CLI reference, from what each command declares for its --help.
import { Command } from 'commander';
import { CATALOG } from '../../dist/apps/cli/catalog.js';
import { declareAll } from '../../dist/apps/cli/core/input/inputs.js';
import { GLOBAL_INPUTS } from '../../dist/apps/cli/core/session.js';
import { USUAL_ALIASES } from '../../dist/apps/cli/core/verb.js';

/** A flag that this many commands have, in the same words, is described once. */
const SHARED_FROM = 4;
/** The help of an argument that needs none here. */
const JUST_A_NAME = /^(Name for the \w+|The \w+'s name( or id)?|\w+' names or ids|The unit, such as .*)$/;
/** An example that gives nothing but names adds nothing to its heading. */
const TELLING_EXAMPLE = /\s-|[=.@]/;

const code = (text) => `\`${text}\``;
/** Markdown would take the stars of a pattern for emphasis. */
const item = (term, help) => `- ${code(term)}: ${help.replace(/(?<=^|\s)'[^']*'/g, code)}`;
const flagItem = ({ flags, description }) => item(flags, description);
const namesOf = (flags) => flags.map(({ long }) => code(long)).join(', ');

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
const usesOf = (flag) => allFlags.filter((each) => each === flag).length;
const commonFlags = allFlags.filter((flag) => usesOf(flag) >= SHARED_FROM).sort((a, b) => usesOf(a) - usesOf(b));
/** A name stands for its most common meaning alone. */
const shared = new Set(new Map(commonFlags.map((flag) => [flag.split(':')[0], flag])).values());

/** The usual other names of verbs are given once, at the top. */
function about({ name, summary, details, aliases = [] }) {
  const names = aliases === USUAL_ALIASES[name] ? [] : aliases.filter((alias) => alias !== `${name}s`);
  return [`${summary}.`, details, names.length > 0 && `Also ${names.map(code).join(', ')}.`].filter(Boolean).join(' ');
}

/** The earlier verb that has the most of these flags in the same words, if it has several. */
function modelOf(verb, flags) {
  const sameIn = (other) => flags.filter((flag) => other.flags.map(flagItem).includes(flagItem(flag)));
  return verbs
    .slice(
      0,
      verbs.findIndex(({ path }) => path === verb.path),
    )
    .map((other) => ({ path: other.path, same: sameIn(other) }))
    .filter(({ same }) => same.length > 1)
    .toSorted((one, other) => other.same.length - one.same.length)[0];
}

function verbBlocks(verb, level) {
  const { path, args, flags, examples, declare } = verb;
  const heading = `${'#'.repeat(level)} ${code(['drover', path, ...args.map(termOf)].join(' '))}`;
  const original = verbs.find((each) => each.declare === declare).path;
  if (original !== path) return [heading, `Same as ${code(`drover ${original}`)}.`];
  const common = flags.filter((flag) => shared.has(flagItem(flag)));
  const own = flags.filter((flag) => !common.includes(flag));
  const model = modelOf(verb, own);
  const items = [
    ...args
      .filter(({ description }) => !JUST_A_NAME.test(description))
      .map((arg) => item(termOf(arg), arg.description)),
    ...own.filter((flag) => !model?.same.includes(flag)).map(flagItem),
    ...(model ? [`- As for ${code(model.path)}: ${namesOf(model.same)}`] : []),
  ];
  const example = TELLING_EXAMPLE.test(examples[0]) && examples[0];
  const text = [
    about(verb),
    common.length > 0 && `Takes ${namesOf(common)}.`,
    example && `Example: ${code(`drover ${example}`)}`,
  ];
  return [heading, text.filter(Boolean).join(' '), items.join('\n')];
}

const entryBlocks = (entry) =>
  entry.verbs
    ? [`### ${code(`drover ${entry.name}`)}`, about(entry), ...verbsOf(entry).flatMap((verb) => verbBlocks(verb, 4))]
    : verbBlocks(verbsOf(entry)[0], 3);

export const cliPage = () => [
  '# Commands',
  'Add `--help` to any command to see the same text, with more examples. An argument such as `INSTANCE` or `HOST` is a name or an id.',
  'Plural nouns work too. Most verbs also answer to their usual other names, such as `ls`, `get`, `add`, `update` and `rm`.',
  '## Shared flags',
  'Every command takes these:',
  declared(GLOBAL_INPUTS).flags.map(flagItem).join('\n'),
  'Many commands take these, and list them below by name alone:',
  [...shared].sort().join('\n'),
  ...Object.entries(CATALOG).flatMap(([heading, entries]) => [
    `## ${heading.replace(/:$/, '')}`,
    ...entries.flatMap(entryBlocks),
  ]),
];
