// Turns the catalog into commander's commands, and whatever happens into an exit status.
import { Command, CommanderError, Option } from 'commander';
import { toned } from '#libs/notation';
import { VERSION } from '#libs/runtime';
import { CATALOG, COMMANDS, NOUNS } from '../catalog';
import { WRONG_USAGE } from './errors';
import { declareAll } from './input/inputs';
import type { Terminal } from './output/terminal';
import { GLOBAL_INPUTS, Session } from './session';
import type { Noun, Verb } from './verb';
import type { Heading } from './verb-description';

const FIRST_STEPS = [
  'up',
  'instance create web-1 --image tiny --memory 128M --forward 80',
  'instance exec web-1 -- uname -a',
  'status',
];

const FINDING_THE_CLUSTER = `
drover uses the first cluster that it finds in: --context, --dir, DROVER_URL with
DROVER_TOKEN, DROVER_CONTEXT, DROVER_DIR, your current login, ~/.local/share/drover.`;

type Perform = (verb: Verb, action: (session: Session) => Promise<void>) => Promise<void>;

export async function run(args: readonly string[], terminal: Terminal): Promise<number> {
  let status = 0;
  const program = new Command('drover')
    .description('Run virtual machines on a cluster of Linux hosts')
    .version(VERSION, '-V, --version', 'Show the version')
    .helpOption('-h, --help', 'Show help')
    .configureHelp({ showGlobalOptions: true, subcommandTerm: termOf })
    .configureOutput({ outputError: () => undefined });
  const readGlobals = declareAll(program, GLOBAL_INPUTS);
  const perform: Perform = async (verb, action) => {
    const session = new Session(verb, readGlobals(), terminal, COMMANDS);
    await action(session).catch((error: unknown) => session.fail(error));
    status = session.status;
  };
  for (const [heading, entries] of Object.entries(CATALOG)) {
    program.commandsGroup(heading);
    for (const entry of entries) {
      const command = addCommand(program, entry);
      // Declaring every flag of every command would be a tenth of a start.
      if ([entry.name, ...command.aliases()].some((name) => args.includes(name)))
        fill(command, entry, terminal, perform);
    }
  }
  program.commandsGroup('Learn more:').helpCommand('help [command]', 'Show help and examples for a command');
  addHelp(program, FIRST_STEPS, terminal).addHelpText('after', FINDING_THE_CLUSTER);

  try {
    await program.parseAsync(args, { from: 'user' });
    return status;
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    return error.exitCode === 0 ? 0 : WRONG_USAGE;
  }
}

const addCommand = (parent: Command, { name, aliases = [], summary, details = '' }: Heading): Command =>
  parent.command(name).aliases(aliases).summary(summary).description(`${summary}. ${details}`.trim());

function fill(command: Command, entry: Noun | Verb, terminal: Terminal, perform: Perform): void {
  if ('verbs' in entry) {
    for (const child of [...entry.verbs, ...(entry.parts ?? [])])
      fill(addCommand(command, child), child, terminal, perform);
    command.helpCommand('help [command]', 'Show help and examples for a command');
    const examples = entry.verbs.slice(0, 4).flatMap((verb) => verb.examples.slice(0, 1));
    addHelp(command, examples, terminal);
  } else {
    const action = entry.declare(command);
    // A script may add it to any command, even one that leaves nothing to wait for.
    if (!command.options.some(({ long }) => long === '--no-wait'))
      command.addOption(new Option('--no-wait').hideHelp());
    addHelp(command, entry.examples, terminal).action(() => perform(entry, action));
  }
}

const addHelp = (command: Command, examples: readonly string[], terminal: Terminal): Command =>
  command
    .addHelpText('after', ['\nExamples:', ...examples.map((example) => `  drover ${example}`)].join('\n'))
    .exitOverride((error) => {
      // Help and the version end the same way, and have been printed.
      if (error.exitCode !== 0 && error.code !== 'commander.help') {
        const [, message = error.message, suggestion] = /^error: (.*?)(?:\n\((.*\?)\))?$/s.exec(error.message) ?? [];
        terminal.note([toned('bad', 'error: '), message], adviceOn(command, error.code, suggestion));
      }
      throw error;
    });

function adviceOn(command: Command, code: string, suggestion: string | undefined): string {
  const [word = ''] = code === 'commander.unknownCommand' && !command.parent ? command.args : [];
  const owner = NOUNS.find(({ verbs }) => verbs.some(({ name, aliases }) => name === word || aliases?.includes(word)));
  if (owner) return `The noun comes first, as in \`drover ${owner.name} ${word}\`.`;
  if (suggestion) return suggestion;
  if (['exec', 'ssh'].includes(command.name()) && code === 'commander.unknownOption') {
    return `Put -- before the guest's command, as in \`${pathOf(command)} web-1 -- uname -a\`.`;
  }
  return `See \`${pathOf(command)} --help\`.`;
}

const pathOf = (command: Command): string => (command.parent ? `${pathOf(command.parent)} ` : '') + command.name();

/** A command's name, with its first alias unless that is only the plural. */
function termOf(command: Command): string {
  const [name, alias] = [command.name(), command.aliases()[0]];
  return alias === undefined || alias === `${name}s` ? name : `${name}, ${alias}`;
}
