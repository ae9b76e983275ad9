// Each rule is taken out from a test, with no switch in the product, and the search stops at the earliest seed that fails.
import { type Options, simulate } from '../run';

const MOST_SEEDS = 500;

/** A spy would keep every call, and there are millions. */
export function replace(owner: any, name: string, spoil: (real: (...args: any[]) => any) => unknown) {
  const real = owner[name];
  owner[name] = spoil(real);
  return () => (owner[name] = real);
}

/** Alters the arguments of a function or a method. */
export const feed = (owner: object, name: string, alter: (...args: any[]) => unknown[]) =>
  replace(
    owner,
    name,
    (real) =>
      function (this: unknown, ...args: unknown[]) {
        return real.apply(this, alter(...args));
      },
  );

/** `faults` are those that the rule is there for. With only these, and `from` a seed that has failed, the search is short. */
export type Rule = Options & Readonly<{ takeOut: () => () => void; complaint: RegExp; from?: number }>;

/** Many rules are found by the same seed, which then needs to pass only once. */
const passed = new Set<string>();

export const testWithoutEach = (rules: Record<string, Rule>) =>
  test.each(Object.entries(rules))('without %s, some seed fails that passes with it', (_name, rule) => {
    const { takeOut, complaint, from = 1, ...options } = rule;
    const putBack = takeOut();
    let [seed, broken]: [number, string | null] = [from - 1, null];
    try {
      while (!complaint.test(broken ?? '') && seed < MOST_SEEDS) broken = simulate(++seed, options).broken;
    } finally {
      putBack();
    }
    expect(broken).toMatch(complaint);
    const run = JSON.stringify([seed, options]);
    if (!passed.has(run)) expect(simulate(seed, options).broken).toBeNull();
    passed.add(run);
  });
