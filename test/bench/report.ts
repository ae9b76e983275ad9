import { Failure } from '#libs/runtime';

export const seconds = (ms: number, digits = 1): number => Number((ms / 1000).toFixed(digits));

export const median = (values: readonly number[]): number =>
  values.toSorted((a, b) => a - b)[values.length >> 1] ?? NaN;

export const percentile = (values: readonly number[], percent: number): number =>
  values.toSorted((a, b) => a - b)[Math.ceil((values.length * percent) / 100) - 1] ?? NaN;

export function runBenchmark(main: (args: readonly string[]) => Promise<void>): void {
  main(process.argv.slice(2)).catch((error: unknown) => {
    console.error(error instanceof Failure ? error.message : error);
    process.exitCode = 1;
  });
}

/** Runs the parts that the arguments name, or else all, and prints a line for each. */
export function runParts(script: string, parts: Readonly<Record<string, () => Promise<object>>>): void {
  const known = new Map(Object.entries(parts));
  runBenchmark(async (names) => {
    for (const name of names.length > 0 ? names : known.keys()) {
      const measure = known.get(name);
      if (!measure) throw new Failure(`Usage: ${script} -- [${[...known.keys()].join('] [')}]`);
      console.log(JSON.stringify({ [name]: await measure() }));
    }
  });
}
