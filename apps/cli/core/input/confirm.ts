import { createInterface } from 'node:readline';
import { escapeControls } from '#libs/runtime';

export const canAsk = (): boolean => process.stdin.isTTY && process.stderr.isTTY;

/** Anything but a yes is a no, and so is the end of input. */
export async function confirm(question: string): Promise<boolean> {
  process.stderr.write(`${escapeControls(question)} [y/N] `);
  for await (const answer of createInterface({ input: process.stdin })) return /^y(es)?$/i.test(answer.trim());
  process.stderr.write('\n');
  return false;
}
