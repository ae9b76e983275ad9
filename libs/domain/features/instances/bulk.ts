// Start, stop and destroy for many instances at once: all of those that match, or none.
import type { Labels } from '#libs/placement';
import { isRefused, refuse } from '../../basics/refusal';
import { accept, type Cluster, type ClusterFact, type Context, type Decision } from '../../cluster';
import { instanceStream } from '../../entities/instance/events';
import type { Instance } from '../../entities/instance/instance';
import { MAX_COUNT } from './create';
import type { Rule } from './find';
import { destroy, isStartable, start, stop } from './power';

export type Selection = Readonly<{ project: string; name?: string; labels?: Labels }>;

/** `*` stands for any characters and `?` for any one. A regular expression could take exponential time over this. */
export function matchesPattern(pattern: string, name: string): boolean {
  const [symbols, text] = [pattern.toLowerCase(), name.toLowerCase()];
  let [inPattern, inText, afterStar, starEnd] = [0, 0, -1, 0];
  while (inText < text.length) {
    const symbol = symbols[inPattern];
    if (symbol === '*') [afterStar, starEnd] = [++inPattern, inText];
    else if (symbol === '?' || symbol === text[inText]) [inPattern, inText] = [inPattern + 1, inText + 1];
    // Only the last star need take more.
    else if (afterStar >= 0) [inPattern, inText] = [afterStar, ++starEnd];
    else return false;
  }
  while (symbols[inPattern] === '*') inPattern += 1;
  return inPattern === symbols.length;
}

const forMany =
  <Options>(rule: Rule<Options>, concerns: (instance: Instance) => boolean) =>
  (cluster: Cluster, command: Selection & Options, context: Context): Decision => {
    const { project, name } = command;
    const labels = Object.entries(command.labels ?? {});
    if (name === undefined && labels.length === 0)
      return refuse('invalid', 'this or labels is needed; "*" matches all', 'name');
    const matches = [...cluster.instances.values()].filter(
      (instance) =>
        instance.project === project &&
        labels.every(([key, value]) => instance.spec.labels[key] === value) &&
        (name === undefined || matchesPattern(name, instance.spec.name)) &&
        concerns(instance),
    );
    if (matches.length > MAX_COUNT)
      return refuse('too-large', `${matches.length} instances match; the most is ${MAX_COUNT}`);
    const facts: ClusterFact[] = [];
    for (const instance of matches) {
      const outcome = rule(instance, command, cluster, context);
      if (isRefused(outcome)) return outcome;
      facts.push(...outcome);
    }
    return accept(facts, matches.map(instanceStream));
  };

export const startInstances = forMany(start, isStartable);
export const stopInstances = forMany(stop, ({ goal }) => goal !== 'destroyed');
export const destroyInstances = forMany(destroy, () => true);
