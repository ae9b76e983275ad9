// Advice names commands, and not every role may run each of them.
import { type CallerRole, rolesOf, type Route } from '#libs/contract';
import { withOption, withProject } from '#libs/notation';
import type { VerbDescription } from './verb-description';

export type Commands = readonly (VerbDescription | Readonly<{ name: string; verbs: readonly VerbDescription[] }>)[];

function routesNamedIn(text: string, commands: Commands): Route[] {
  return [...text.matchAll(/`drover ([\w-]+)(?: ([\w-]+))?/g)].flatMap(([, first, second]) => {
    const entry = commands.find(({ name }) => name === first);
    const named = entry && 'verbs' in entry ? entry.verbs.find(({ name }) => name === second) : entry;
    return named?.route ?? [];
  });
}

export const namesACommand = (text: string, commands: Commands): boolean => routesNamedIn(text, commands).length > 0;

/** Leaves out each sentence with a command that the role would be refused, unless it says that an admin runs that. */
export function adviceFor(role: CallerRole, text: string, commands: Commands): string {
  const helps = (sentence: string): boolean =>
    /\ban admin\b/i.test(sentence) || routesNamedIn(sentence, commands).every((route) => rolesOf(route).includes(role));
  return text
    .split(/(?<=\.) (?=[A-Z])/)
    .filter(helps)
    .join(' ');
}

type TargetFlags = Readonly<{ project?: string; context?: string; dir?: string }>;

/** Gives each command the flags by which this one found its cluster and project, or it would act on a namesake. */
export function withTargetFlags(text: string, { project, context, dir }: TargetFlags, commands: Commands): string {
  const asksCluster = (command: string): boolean => namesACommand(`\`${command}`, commands);
  const scoped = project === undefined ? text : withProject(text, project);
  if (context !== undefined) return withOption(scoped, '--context', context, asksCluster);
  return dir === undefined ? scoped : withOption(scoped, '--dir', dir, asksCluster);
}
