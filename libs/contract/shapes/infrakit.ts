// InfraKit's group spec, in drover's terms. Its keys ignore letter case, and a blank value is one that is not given.
import { isString } from 'class-validator';
import { makeStorable } from '#libs/domain';
import { isRecord } from './kinds';
import { InvalidField } from './parse';

type Fields = Readonly<Record<string, unknown>>;

const PLACES: readonly (readonly [string, string])[] = [
  ['name', 'ID'],
  ['size', 'Properties.Allocation.Size'],
  ['logicalIds', 'Properties.Allocation.LogicalIDs'],
  ['template.driver', 'Properties.Instance.Plugin'],
  ['template', 'Properties.Instance.Properties'],
  ['flavor', 'Properties.Flavor'],
  ['health', 'Properties.Health'],
  ['update', 'Properties.Update'],
  ['maxParallel', 'Properties.MaxParallel'],
];

export const isInfraKit = (body: unknown): body is Fields =>
  isRecord(body) && !('template' in body) && Object.keys(body).some((key) => /^(properties|id)$/i.test(key));

/** The path of one of drover's fields in the spec as it was sent. */
export function fieldAsWritten(body: unknown, field: string): string {
  const place = isInfraKit(body) && PLACES.find(([ours]) => `${field}.`.startsWith(`${ours}.`));
  return place ? field.replace(...place) : field;
}

/** Spells its keys as `names` does, and drops those that are null. Unknown ones stay, for the caller to refuse. */
export function respell(given: Fields, names: readonly string[], path: string): Fields {
  const fields = new Map<string, unknown>();
  for (const [key, value] of Object.entries(given)) {
    const name = names.find((each) => each.toLowerCase() === key.toLowerCase()) ?? key;
    if (fields.has(name)) throw new InvalidField(path + name, 'is given twice');
    if (value !== null) fields.set(name, value);
  }
  return Object.fromEntries(fields);
}

function section(given: unknown, names: readonly string[], path: string): Fields {
  if (!isRecord(given))
    throw new InvalidField(path.slice(0, -1), `${given === undefined ? 'is needed, and ' : ''}must be an object`);
  const fields = respell(given, names, path);
  const unknown = Object.keys(fields).find((key) => !names.includes(key));
  if (unknown === undefined) return fields;
  throw new InvalidField(
    path + makeStorable(unknown.slice(0, 100)),
    `is not a known field; the fields are ${names.join(', ')}`,
  );
}

export function fromInfraKit(body: Fields): Fields {
  const { ID, Properties } = section(body, ['ID', 'Properties'], '');
  const parts = section(
    Properties,
    ['Allocation', 'Instance', 'Flavor', 'Health', 'Update', 'MaxParallel'],
    'Properties.',
  );
  const { Size, LogicalIDs } = section(parts.Allocation, ['Size', 'LogicalIDs'], 'Properties.Allocation.');
  const { Plugin, Properties: template = {} } = section(
    parts.Instance,
    ['Plugin', 'Properties'],
    'Properties.Instance.',
  );
  const logicalIds = Array.isArray(LogicalIDs) && LogicalIDs.length === 0 ? undefined : LogicalIDs;
  const driver = isString(Plugin) ? Plugin.replace(/^instance-/, '') : Plugin;
  const spec = {
    name: ID,
    size: Size === 0 && logicalIds !== undefined ? undefined : Size,
    logicalIds,
    template: isRecord(template) && driver !== undefined ? { ...template, driver } : template,
    flavor: parts.Flavor,
    health: parts.Health,
    update: parts.Update,
    maxParallel: parts.MaxParallel,
  };
  return Object.fromEntries(Object.entries(spec).filter(([, value]) => value !== undefined));
}
