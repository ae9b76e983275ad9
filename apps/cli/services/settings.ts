import { ApiError } from '#libs/client';
import { parsePair } from '#libs/notation';
import type { Parse } from '../core/input';
import { parsePath } from '../core/input/values';
import { type Setting, settingsIn } from './settings-file';

/** One setting, or the path of a file of them. */
export type SettingSource = Setting | string;

export function parseSetting(text: string): Setting {
  const [name, value] = parsePair(text);
  return { name, value };
}

export const parseSettingSource: Parse<SettingSource> = (text) =>
  /^[^/]*=/.test(text) ? parseSetting(text) : parsePath(text);

async function read(source: SettingSource, service: string): Promise<Setting[]> {
  if (typeof source !== 'string') return [source];
  // The YAML library would slow every command's start.
  const { readDocument } = await import('../core/input/document.js');
  return settingsIn(await readDocument(source, 'as-typed'), service);
}

/** A later setting overrides an earlier one. If one from a file is refused, the refusal gives its line. */
export async function withSettings<Answer>(
  sources: readonly SettingSource[],
  service: string,
  send: (config: Readonly<Record<string, string | null>>) => Promise<Answer>,
): Promise<Answer> {
  const settings: Setting[] = [];
  for (const source of sources) settings.push(...(await read(source, service)));
  try {
    return await send(Object.fromEntries(settings.map(({ name, value }) => [name, value])));
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    const place = settings.findLast(({ name }) => error.field === `config.${name}`)?.place;
    if (place === undefined) throw error;
    throw new ApiError(Object.assign({}, error.problem, { detail: `${place}: ${error.detail}` }));
  }
}
