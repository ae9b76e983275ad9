// Promise 1: an acknowledged command is never lost, and a retried one never happens twice.
import assert from 'node:assert';
import type { Check } from './check';

export function commandsAreKept(): Check {
  const logged = new Set<string>();
  return {
    see(happening) {
      if (happening.kind === 'acknowledged')
        assert(logged.has(happening.key), `promise 1: the command ${happening.key} was acknowledged, and not logged`);
      const key = happening.kind === 'logged' ? happening.event.command.key : undefined;
      if (key === undefined) return;
      assert(!logged.has(key), `promise 1: the command ${key} was carried out twice`);
      logged.add(key);
    },
  };
}
