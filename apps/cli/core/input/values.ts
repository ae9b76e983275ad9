// Reads the form of a value. Its limits are the gateway's to judge.
import { isIP } from 'node:net';
import { resolve } from 'node:path';
import { type DiskRequest, type NicRequest, readSpan } from '#libs/contract';
import { expected, parsePair, parseSizeMiB } from '#libs/notation';
import { isExecutable, LISTEN_FORM, type ListenAddress, readListenAddress } from '#libs/runtime';
import type { Parse } from './inputs';

export const parseText: Parse<string> = (text) => text;

/** An unset shell variable must not turn into "all of them" or "this folder". */
export const parseRef: Parse<string> = (text) => (/^\.*$/.test(text) ? expected('a name or an id') : text);

export const parsePath: Parse<string> = (text) => text || expected('a path');

export const parseAbsolutePath: Parse<string> = (text) => resolve(parsePath(text));

export const parseProgram: Parse<string> = (text) =>
  isExecutable(text) ? resolve(text) : expected('the path of a program, with no arguments');

export const parseIp: Parse<string> = (text) => (isIP(text) ? text : expected('an IP address'));

export const parseHostName: Parse<string> = (text) =>
  isIP(text) || /^[a-z\d][a-z\d.-]*$/i.test(text) ? text : expected('a host name or an IP address, with no port');

export const parseInteger: Parse<number> = (text) =>
  /^-?\d{1,15}$/.test(text) ? Number(text) : expected('a whole number');

export const parseAtLeast =
  (least: number): Parse<number> =>
  (text) =>
    /^\d{1,15}$/.test(text) && Number(text) >= least ? Number(text) : expected(`a whole number, ${least} or more`);

export const parseRatio: Parse<number> = (text) =>
  /^\d+(\.\d+)?$/.test(text) && Number(text) > 0 ? Number(text) : expected('a number above 0');

export function parseBoolean(text: string): boolean {
  if (/^(true|yes|on|1)$/i.test(text)) return true;
  return /^(false|no|off|0)$/i.test(text) ? false : expected('true or false');
}

export const parseChoice =
  <const Choice extends string>(choices: readonly Choice[]): Parse<Choice> =>
  (text) =>
    choices.find((choice) => choice === text) ?? expected(`one of ${choices.join(', ')}`);

/** The empty string clears a value. */
export const orNone =
  <T>(parse: Parse<T>): Parse<T | null> =>
  (text) =>
    text === '' ? null : parse(text);

/** Gives milliseconds. A bare number is in `bareUnit`. */
export const parseDuration =
  (bareUnit: 'ms' | 's'): Parse<number> =>
  (text) =>
    readSpan(/\d$/.test(text) ? text + bareUnit : text)?.ms ??
    expected(`${bareUnit === 's' ? 'seconds' : 'milliseconds'}, or a time such as 2m`);

/** A value becomes a number or a boolean only if it would be written back the same, so `007` stays text. */
export function parseHint(text: string): [key: string, value: string | number | boolean] {
  const [key, value] = parsePair(text);
  if (value === 'true' || value === 'false') return [key, value === 'true'];
  return [key, Number.isFinite(Number(value)) && String(Number(value)) === value ? Number(value) : value];
}

export function parseDisk(text: string): DiskRequest {
  const [, name, size, image] = /^([^=:,]+)(?:[=:]([^,]*))?(?:,image=([^,]+))?$/.exec(text) ?? [];
  if (name === undefined || (size ?? image) === undefined) {
    return expected(
      'NAME=SIZE, NAME,image=IMAGE or NAME=SIZE,image=IMAGE, such as data=20G. The size of the root disk is --disk-size',
    );
  }
  return { name, sizeMiB: size === undefined ? undefined : parseSizeMiB(size), image };
}

export function parseNic(text: string): NicRequest {
  const parts = text.split(',').map((part, at) => (at === 0 && !part.includes('=') ? `network=${part}` : part.trim()));
  const fields = new Map(
    parts.map((part) => /^(network|address|mac)=(.+)$/.exec(part)).map((match) => [match?.[1], match?.[2]]),
  );
  if (fields.has(undefined) || fields.size < parts.length) {
    return expected('NETWORK[,address=IP][,mac=MAC], such as lan or lan,address=10.1.0.5');
  }
  return { network: fields.get('network'), address: fields.get('address'), mac: fields.get('mac') };
}

export function parseJsonObject(text: string): Readonly<Record<string, unknown>> {
  try {
    const value: unknown = JSON.parse(text);
    if (typeof value === 'object' && value !== null && !Array.isArray(value)) return { ...value };
  } catch {
    // What was expected says more than where the parser stopped.
  }
  return expected(`a JSON object, such as '{"path": "/machine"}'`);
}

export const parseListen: Parse<ListenAddress> = (text) => readListenAddress(text) ?? expected(LISTEN_FORM);
