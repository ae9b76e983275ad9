// Promise 1: an acknowledged command is never lost, and a retried one never happens twice.
import assert from 'node:assert';
import type { Check } from './check';

export function commandsAreKept(): Check {
  const logged = new Set<string>();
  return {
    see(observation) {
      if (observation.kind === 'acknowledged' && !logged.has(observation.key))
        assert.fail(`promise 1: the command ${observation.key} was acknowledged, and not logged`);
      const key = observation.kind === 'logged' ? observation.event.command.key : undefined;
      if (key === undefined) return;
      assert(!logged.has(key), `promise 1: the command ${key} was carried out twice`);
      logged.add(key);
    },
  };
}
