import { argument, type Input, option } from '../core/input';
import { parseAtLeast, parseRef } from '../core/input/values';

export const ref = argument('<group>', "The group's name or id", parseRef);

export const revisionFlag = (help: string): Input<number | undefined> =>
  option('--revision <n>', help, parseAtLeast(1));
