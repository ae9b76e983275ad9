import { ProjectQuery } from '../shapes/common';
import { Accepts, Has, type Rule } from '../shapes/field';
import * as is from '../shapes/rules';

const MAX_PRESSES = 4096;

const keyList = is.listOf(is.text(64), MAX_PRESSES);
const typing = is.text(MAX_PRESSES);

const keys: Rule = {
  schema: { anyOf: [keyList.schema, typing.schema] },
  expected: `a list of at most ${MAX_PRESSES} keys, such as ["ctrl-alt-f2", "enter"]`,
  test: (value) => keyList.test(value) || typing.test(value),
};

export class ScreenQuery extends ProjectQuery {
  @Accepts(is.text(1024), 'From POST /v1/tickets, for a viewer that can send no token') readonly ticket?: string;
}

export class KeysRequest {
  @Accepts(typing, 'Typed first, as on a US keyboard') readonly text?: string;
  @Accepts(keys, 'Keys and combinations to press in turn, such as ["ctrl-alt-f2", "enter"]')
  readonly keys?: string | readonly string[];
}

export class KeysView {
  @Has(is.count, 'How many characters, keys and combinations') readonly pressed!: number;
}
