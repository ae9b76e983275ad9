// What a field's value may be. Shapes import this as `is`.
import { getSchemaPath } from '@nestjs/swagger';
import { isBoolean, isIn, isInt, isIP, isNumber, isObject, isString, max, min } from 'class-validator';
import { MAX_DISK_MIB, MAX_LABELS, MAX_NAME_LENGTH, NAME_PATTERN, REASON_CODES } from '#libs/domain';
import { TIME_FORMS, readTime } from '../time/parse';
import { POSITION_OR_TIME_FORMS, readPositionOrTime } from '../history/position-or-time';
import type { Rule, ShapeClass } from './field';

export const isRecord = (value: unknown): value is Record<string, unknown> => isObject(value);

const numberFromQuery = (text: unknown): unknown =>
  isString(text) && /^-?\d+(\.\d+)?$/.test(text) ? Number(text) : text;

export const integer = (minimum: number, maximum: number): Rule => ({
  schema: { type: 'integer', minimum, maximum },
  expected: `a whole number from ${minimum} to ${maximum}`,
  test: (value) => isInt(value) && min(value, minimum) && max(value, maximum),
  fromQuery: numberFromQuery,
});

export const count: Rule = integer(0, Number.MAX_SAFE_INTEGER);

export const number = (minimum: number, maximum: number): Rule => ({
  schema: { type: 'number', minimum, maximum },
  expected: `a number from ${minimum} to ${maximum}`,
  test: (value) => isNumber(value) && value >= minimum && value <= maximum,
  fromQuery: numberFromQuery,
});

export const flag: Rule = {
  schema: { type: 'boolean' },
  expected: 'true or false',
  test: isBoolean,
  fromQuery: (text) => (text === 'true' || text === 'false' ? text === 'true' : text),
};

export const anyText: Rule = { schema: { type: 'string' }, expected: 'text', test: isString };

export const time: Rule = { ...anyText, schema: { type: 'string', format: 'date-time' } };

/** As a person may type it, such as "3h ago". */
export const typedTime: Rule = {
  schema: { type: 'string', maxLength: 64 },
  expected: TIME_FORMS,
  test: (value) => isString(value) && value.length <= 64 && readTime(value, 0) !== undefined,
};

export const positionOrTime: Rule = {
  ...typedTime,
  expected: POSITION_OR_TIME_FORMS,
  test: (value) => isString(value) && readPositionOrTime(value, 0) !== undefined,
};

export const text = (maxBytes: number): Rule => ({
  schema: { type: 'string', maxLength: maxBytes },
  expected: `text of at most ${maxBytes} bytes`,
  test: (value) => isString(value) && Buffer.byteLength(value) <= maxBytes,
});

export const matching = (pattern: RegExp, maxLength: number, expected: string): Rule => ({
  schema: { type: 'string', pattern: pattern.source, maxLength },
  expected,
  test: (value) => isString(value) && value.length <= maxLength && pattern.test(value),
});

export const name: Rule = matching(
  NAME_PATTERN,
  MAX_NAME_LENGTH,
  `a host name: 1 to ${MAX_NAME_LENGTH} letters, digits, "-" and ".", each part starting and ending with a letter or digit`,
);

export const ref: Rule = matching(/^[\w.-]+$/, 64, 'a name or an id');

export const word: Rule = matching(
  /^[A-Za-z0-9][\w.:/-]*$/,
  128,
  '1 to 128 letters, digits and "_.:/-", starting with a letter or digit',
);

export const oneOf = (values: readonly string[]): Rule => ({
  schema: { type: 'string', enum: values },
  expected: `one of ${values.join(', ')}`,
  test: (value) => isIn(value, values),
});

export const orNull = (rule: Rule): Rule => ({
  ...rule,
  schema: { anyOf: [rule.schema, { type: 'null' }] },
  test: (value) => value === null || rule.test(value),
});

/** The codes are listed once in the OpenAPI document, under this name. */
export const reasonCode: Rule = {
  ...oneOf(REASON_CODES),
  schema: { type: 'string', $ref: getSchemaPath('ReasonCode') },
};

export const shaped = (shape: ShapeClass): Rule => ({
  schema: { type: 'object', $ref: getSchemaPath(shape) },
  expected: 'an object',
  test: isRecord,
  shape,
});

/** In a query string, a list is the parameter given several times. */
export const listOf = (item: Rule, maxItems = Infinity, minItems = 0): Rule => ({
  schema: { type: 'array', items: item.schema, ...(Number.isFinite(maxItems) && { minItems, maxItems }) },
  expected: `a list of ${minItems} to ${maxItems} items, each ${item.expected}`,
  test: (value) =>
    Array.isArray(value) && value.length >= minItems && value.length <= maxItems && value.every(item.test),
  shape: item.shape,
  fromQuery: (given) => [given].flat(),
});

/** A list that a query string may also give with commas between. */
export const commaListOf = (item: Rule): Rule => ({
  ...listOf(item, 100, 1),
  expected: `${item.expected}, or several with commas between`,
  fromQuery: (given) => [given].flat().flatMap((part) => part.split(',')),
});

export const mapOf = (key: Rule, item: Rule, maxProperties = 64): Rule => ({
  schema: { type: 'object', propertyNames: key.schema, additionalProperties: item.schema, maxProperties },
  expected: `an object of at most ${maxProperties} entries, each key ${key.expected} and each value ${item.expected}`,
  test: (value) =>
    isRecord(value) &&
    Object.keys(value).length <= maxProperties &&
    Object.entries(value).every(([entryKey, entry]) => key.test(entryKey) && item.test(entry)),
});

export const labels: Rule = mapOf(word, text(256), MAX_LABELS);

/** One change may remove every label and add as many. */
export const labelEdits: Rule = orNull(mapOf(word, orNull(text(256)), 2 * MAX_LABELS));

export const scalar: Rule = {
  schema: { type: ['string', 'number', 'boolean'] },
  expected: 'a number, true, false or text of at most 1024 bytes',
  test: (value) => isNumber(value) || isBoolean(value) || text(1024).test(value),
};

export const anyObject: Rule = { schema: { type: 'object' }, expected: 'an object', test: isRecord };

const MAX_DEPTH = 16;

const isShallow = (value: unknown, depth: number): boolean =>
  typeof value !== 'object' ||
  value === null ||
  (depth > 0 && Object.values(value).every((item) => isShallow(item, depth - 1)));

export const shallowObject: Rule = {
  schema: { type: 'object' },
  expected: `an object of at most 64 KiB, nested at most ${MAX_DEPTH} deep`,
  test: (value) => isRecord(value) && isShallow(value, MAX_DEPTH) && Buffer.byteLength(JSON.stringify(value)) <= 65_536,
};

/** Swagger would call a bare `{}` an object. */
export const anything: Rule = { schema: { anyOf: [{}] }, expected: 'anything', test: () => true };

export const diskName: Rule = matching(/^[A-Za-z0-9][A-Za-z0-9-]*$/, 20, '1 to 20 letters, digits and "-"');

export const diskMiB: Rule = {
  ...integer(1, MAX_DISK_MIB),
  expected: `a whole number from 1 to ${MAX_DISK_MIB}, in MiB: at most ${MAX_DISK_MIB / 2 ** 20} TiB`,
};

export const ipv4: Rule = {
  schema: { type: 'string', format: 'ipv4' },
  expected: 'an IPv4 address',
  test: (value) => isIP(value, 4),
};

export const sshKey: Rule = matching(
  /^(ssh|ecdsa|sk)-[\w@.-]+ [A-Za-z0-9+/]+=*( [^\r\n]{0,256})?\s*$/,
  3000,
  'a public key on one line, such as "ssh-ed25519 AAAA... comment"',
);

/** Hosts get it with every set of orders, so it is short. Anything longer can be a script in the guest. */
export const commandLine: Rule = {
  ...listOf(anyText, 64, 1),
  expected: 'a list of a program and its arguments, of at most 1024 bytes in all',
  test: (value) => listOf(anyText, 64, 1).test(value) && Buffer.byteLength(String(value)) <= 1024,
};

export const constraints: Rule = text(1024);
