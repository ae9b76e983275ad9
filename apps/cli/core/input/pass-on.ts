import type { Input, Inputs } from './inputs';

/** A text goes as it was parsed, so that a relative path still names the same file. */
function wordsOf(label: string, value: unknown, typed: string | undefined): string[] {
  if (value === true) return [label];
  if (typed === undefined) return [];
  return [value].flat().flatMap((each) => [label, typeof each === 'string' ? each : typed]);
}

/** Takes and checks another command's flags. Each reads as the arguments that would give that command the same value. */
export const passedOn = <Given extends Inputs>(inputs: Given): Readonly<Record<keyof Given, Input<string[]>>> =>
  Object.fromEntries(Object.entries(inputs).map(([name, input]) => [name, asArguments(input)])) as Record<
    keyof Given,
    Input<string[]>
  >;

const asArguments = ({ label, declare }: Input<unknown>): Input<string[]> => ({
  label,
  declare(command) {
    const read = declare(command);
    let typed: string | undefined;
    command.on(`option:${label.slice(2)}`, (text?: string) => (typed = text));
    return () => wordsOf(label, read(), typed);
  },
});
