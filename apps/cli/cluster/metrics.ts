import { routes } from '#libs/contract';
import { UsageError } from '#libs/notation';
import { Failure } from '#libs/runtime';
import { verb } from '../core';
import { rest } from '../core/input';
import { parseText } from '../core/input/values';

const nameIn = (line: string): string => /^(?:# \w+ )?(\w*)/.exec(line)?.[1] ?? '';

export const metrics = verb({
  name: 'metrics',
  route: routes.metrics,
  inputs: { words: rest('[word...]', 'Show only metrics with one of these words in their name', parseText) },
  examples: ['metrics', 'metrics hosts instances'],
  async run(session, { words }) {
    if (session.globals.json) throw new UsageError("Metrics come in Prometheus's text format, and not as JSON.");
    const lines = (await session.call(routes.metrics)).trimEnd().split('\n');
    const shown = lines.filter((line) => words.length === 0 || words.some((word) => nameIn(line).includes(word)));
    if (shown.length === 0) throw new Failure(`No metric has ${words.join(' or ')} in its name.`);
    session.terminal.print(shown);
  },
});
