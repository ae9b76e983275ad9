// A service's settings in a file. Only the charm knows their types, so each is sent as the text that was typed.
import type { Document } from '#libs/document';
import { Failure } from '#libs/runtime';

export type Setting = Readonly<{ name: string; value: string | null; place?: string }>;

const isMap = (value: unknown): value is Readonly<Record<string, unknown>> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** They stand at the top, or as in Juju under the name of their service. */
export function settingsIn({ fields, placeOf }: Document, service: string): Setting[] {
  const keys = Object.keys(fields);
  const isByService = keys.length > 0 && Object.values(fields).every(isMap);
  const own = isByService ? fields[service] : fields;
  if (!isMap(own))
    throw new Failure(`${placeOf(keys[0] ?? '')}: it has settings for ${keys.join(', ')}, and none for ${service}`);
  return Object.entries(own).map(([name, value]) => {
    const place = placeOf(isByService ? `${service}.${name}` : name);
    if (value === null || typeof value === 'string') return { name, value, place };
    throw new Failure(`${place}: ${name} must be one value; put it in quotes if it is text`);
  });
}
