import { isBoolean, isInt, isIP, isNumber, isObject, isString } from 'class-validator';
import { MAX_DISK_MIB, MAX_LABELS, MAX_NAME_LENGTH, NAME_PATTERN } from '#libs/domain';
import { MOMENT_FORMS, readMoment } from '../moment';
import { POINT_FORMS, readPoint } from '../point';
import type { Kind, ShapeClass } from './field';

export const isRecord = (value: unknown): value is Record<string, unknown> => isObject(value);

const numberFromQuery = (text: unknown): unknown =>
  isString(text) && /^-?\d+(\.\d+)?$/.test(text) ? Number(text) : text;

export const integer = (minimum: number, maximum: number): Kind => ({
  schema: { type: 'integer', minimum, maximum },
  expected: `a whole number from ${minimum} to ${maximum}`,
  test: (value) => isInt(value) && Number(value) >= minimum && Number(value) <= maximum,
  fromQuery: numberFromQuery,
});

export const count: Kind = integer(0, Number.MAX_SAFE_INTEGER);

export const number = (minimum: number, maximum: number): Kind => ({
  schema: { type: 'number', minimum, maximum },
  expected: `a number from ${minimum} to ${maximum}`,
  test: (value) => isNumber(value) && value >= minimum && value <= maximum,
  fromQuery: numberFromQuery,
});

export const flag: Kind = {
  schema: { type: 'boolean' },
  expected: 'true or false',
  test: isBoolean,
  fromQuery: (text) => (text === 'true' || text === 'false' ? text === 'true' : text),
};

export const anyText: Kind = { schema: { type: 'string' }, expected: 'text', test: isString };

export const time: Kind = { ...anyText, schema: { type: 'string', format: 'date-time' } };

export const moment: Kind = {
  schema: { type: 'string', maxLength: 64 },
  expected: MOMENT_FORMS,
  test: (value) => isString(value) && value.length <= 64 && readMoment(value, 0) !== undefined,
};

export const point: Kind = {
  ...moment,
  expected: POINT_FORMS,
  test: (value) => isString(value) && readPoint(value, 0) !== undefined,
};

export const text = (maxBytes: number): Kind => ({
  schema: { type: 'string', maxLength: maxBytes },
  expected: `text of at most ${maxBytes} bytes`,
  test: (value) => isString(value) && Buffer.byteLength(value) <= maxBytes,
});

export const matching = (pattern: RegExp, maxLength: number, expected: string): Kind => ({
  schema: { type: 'string', pattern: pattern.source, maxLength },
  expected,
  test: (value) => isString(value) && value.length <= maxLength && pattern.test(value),
});

export const name: Kind = matching(
  NAME_PATTERN,
  MAX_NAME_LENGTH,
  `a host name: 1 to ${MAX_NAME_LENGTH} letters, digits, "-" and ".", each part starting and ending with a letter or digit`,
);

export const ref: Kind = matching(/^[\w.-]+$/, 64, 'a name or an id');

export const word: Kind = matching(
  /^[A-Za-z0-9][\w.:/-]*$/,
  128,
  '1 to 128 letters, digits and "_.:/-", starting with a letter or digit',
);

export const oneOf = (values: readonly string[]): Kind => ({
  schema: { type: 'string', enum: values },
  expected: `one of ${values.join(', ')}`,
  test: (value) => isString(value) && values.includes(value),
});

export const orNull = (kind: Kind): Kind => ({
  ...kind,
  schema: { anyOf: [kind.schema, { type: 'null' }] },
  test: (value) => value === null || kind.test(value),
});

export const shaped = (shape: ShapeClass): Kind => ({
  schema: { $ref: `#/components/schemas/${shape.name}` },
  expected: 'an object',
  test: isRecord,
  shape,
});

/** In a query string, a list is the parameter given several times. */
export const listOf = (item: Kind, maxItems = Infinity, minItems = 0): Kind => ({
  schema: { type: 'array', items: item.schema, ...(Number.isFinite(maxItems) && { minItems, maxItems }) },
  expected: `a list of ${minItems} to ${maxItems} items, each ${item.expected}`,
  test: (value) =>
    Array.isArray(value) && value.length >= minItems && value.length <= maxItems && value.every(item.test),
  shape: item.shape,
  fromQuery: (given) => [given].flat(),
});

/** A list that a query string may also give with commas between. */
export const commaListOf = (item: Kind): Kind => ({
  ...listOf(item, 100, 1),
  expected: `${item.expected}, or several with commas between`,
  fromQuery: (given) => [given].flat().flatMap((part) => part.split(',')),
});

export const mapOf = (key: Kind, item: Kind, maxProperties = 64): Kind => ({
  schema: { type: 'object', propertyNames: key.schema, additionalProperties: item.schema, maxProperties },
  expected: `an object of at most ${maxProperties} entries, each key ${key.expected} and each value ${item.expected}`,
  test: (value) =>
    isRecord(value) &&
    Object.keys(value).length <= maxProperties &&
    Object.entries(value).every(([entryKey, entry]) => key.test(entryKey) && item.test(entry)),
});

export const labels: Kind = mapOf(word, text(256), MAX_LABELS);

/** One change may remove every label and add as many. */
export const labelEdits: Kind = orNull(mapOf(word, orNull(text(256)), 2 * MAX_LABELS));

export const scalar: Kind = {
  schema: { type: ['string', 'number', 'boolean'] },
  expected: 'a number, true, false or text of at most 1024 bytes',
  test: (value) => isNumber(value) || isBoolean(value) || text(1024).test(value),
};

export const anyObject: Kind = { schema: { type: 'object' }, expected: 'an object', test: isRecord };

const MAX_DEPTH = 16;

const isShallow = (value: unknown, depth: number): boolean =>
  typeof value !== 'object' ||
  value === null ||
  (depth > 0 && Object.values(value).every((item) => isShallow(item, depth - 1)));

export const shallowObject: Kind = {
  schema: { type: 'object' },
  expected: `an object of at most 64 KiB, nested at most ${MAX_DEPTH} deep`,
  test: (value) => isRecord(value) && isShallow(value, MAX_DEPTH) && Buffer.byteLength(JSON.stringify(value)) <= 65_536,
};

export const anything: Kind = { schema: {}, expected: 'anything', test: () => true };

export const diskName: Kind = matching(/^[A-Za-z0-9][A-Za-z0-9-]*$/, 20, '1 to 20 letters, digits and "-"');

export const diskMiB: Kind = integer(1, MAX_DISK_MIB);

export const ipv4: Kind = {
  schema: { type: 'string', format: 'ipv4' },
  expected: 'an IPv4 address',
  test: (value) => isString(value) && isIP(value, 4),
};

export const sshKey: Kind = matching(
  /^(ssh|ecdsa|sk)-[\w@.-]+ [A-Za-z0-9+/]+=*( [^\r\n]{0,256})?\s*$/,
  3000,
  'a public key on one line, such as "ssh-ed25519 AAAA... comment"',
);

/** Hosts get it with every set of orders, so it is short. Anything longer can be a script in the guest. */
export const commandLine: Kind = {
  ...listOf(anyText, 64, 1),
  expected: 'a list of a program and its arguments, of at most 1024 bytes in all',
  test: (value) => listOf(anyText, 64, 1).test(value) && Buffer.byteLength(String(value)) <= 1024,
};

export const constraints: Kind = text(1024);
