// How V8 is set for the programs that stay.
import { setFlagsFromString } from 'node:v8';

/** Each with what undoes it. */
const HEAP_FLAGS = {
  // Where memory is plentiful V8 lets the heap reach four times what is live. On a host, that memory is for guests.
  '--heap-growing-percent=60': '--heap-growing-percent=0',
  // The threads that would share a minor collection spend longer in waking and waiting than one takes to do it.
  '--no-parallel-scavenge': '--parallel-scavenge',
  // After one burst V8 would go on making that code's objects in the old heap, where each heartbeat's would pile up.
  '--no-allocation-site-pretenuring': '--allocation-site-pretenuring',
};

const COMPILER_FLAGS = [
  // With less inlining, hot code is optimised sooner, and the compiler leaves more of a small machine to Postgres.
  '--max-inlined-bytecode-size-cumulative=200',
  // A request passes once through hundreds of small functions, each slow to count as hot. Later versions lack this flag.
  ...(process.versions.node.startsWith('20.') ? ['--interrupt-budget=12000'] : []),
];

const set = (flags: readonly string[]): void => flags.forEach((flag) => setFlagsFromString(flag));

export const tune = (): void => set([...Object.keys(HEAP_FLAGS), ...COMPILER_FLAGS]);

/** Most of what loading a cluster makes is kept, and for that V8's own ways are a fifth faster. */
export function whileLoading<T>(load: () => Promise<T>): Promise<T> {
  set(Object.values(HEAP_FLAGS));
  return load().finally(tune);
}
