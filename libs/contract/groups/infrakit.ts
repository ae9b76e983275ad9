// InfraKit's group spec, in drover's terms. Its keys ignore letter case, and a blank value is one that is not given.
import { isString } from 'class-validator';
import { DRIVERS } from '#libs/domain';
import { fieldsOf } from '../shapes/field';
import { InstanceTemplate } from '../instances/shapes';
import { isRecord } from '../shapes/rules';
import { InvalidField, unknownField } from '../shapes/parse';

type Fields = Readonly<Record<string, unknown>>;

const PLACES: readonly (readonly [string, string])[] = [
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

const has = (fields: Fields, key: string): boolean => Object.keys(fields).some((each) => each.toLowerCase() === key);

/** InfraKit's controllers take a spec in an envelope, and its manager takes one under the name of a plugin. */
const wrappingOf = (body: Fields): 'envelope' | 'plugin' | undefined =>
  has(body, 'kind') || has(body, 'metadata') ? 'envelope' : has(body, 'plugin') ? 'plugin' : undefined;

/** The path of one of drover's fields in the spec as it was sent. */
export function fieldAsWritten(body: unknown, field: string): string {
  if (!isInfraKit(body)) return field;
  const wrapping = wrappingOf(body);
  const places = [['name', wrapping === 'envelope' ? 'metadata.name' : 'ID'] as const, ...PLACES];
  const place = places.find(([ours]) => `${field}.`.startsWith(`${ours}.`));
  return place ? (wrapping === 'plugin' ? 'Properties.' : '') + field.replace(...place) : field;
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
  throw unknownField(path, unknown, names);
}

/** `path` is that of the group's own `Properties`. */
type Unwrapped = Readonly<{ name: unknown; tags?: unknown; properties: unknown; path: string }>;

function requireGroup(kind: unknown, field: string): void {
  if (!isString(kind) || !/^group\b/i.test(kind)) throw new InvalidField(field, 'must be group');
}

function unwrap(body: Fields): Unwrapped {
  const wrapping = wrappingOf(body);
  if (wrapping === 'envelope') {
    const { kind = 'group', metadata = {}, properties } = respell(body, ['kind', 'metadata', 'properties'], '');
    requireGroup(kind, 'kind');
    section(body, ['kind', 'version', 'metadata', 'properties'], '');
    const { name, tags } = section(metadata, ['name', 'id', 'tags'], 'metadata.');
    // A name may start with that of its controller, as in group/workers.
    return { name: isString(name) ? name.replace(/^group[\w-]*\//, '') : name, tags, properties, path: 'Properties.' };
  }
  const outer = wrapping && section(body, ['Plugin', 'Properties'], '');
  if (outer) requireGroup(outer.Plugin, 'Plugin');
  const prefix = outer ? 'Properties.' : '';
  const { ID, Properties } = section(outer ? outer.Properties : body, ['ID', 'Properties'], prefix);
  return { name: ID, properties: Properties, path: `${prefix}Properties.` };
}

/** The plugins of InfraKit's tutorials, which boot nothing and take any properties. */
const SIMULATORS = /^(simulator|file)(\/|$)/;

function templateOf(instance: unknown, path: string): unknown {
  const { Plugin, Properties = {} } = section(instance, ['Plugin', 'Properties'], path);
  if (!isRecord(Properties)) return Properties;
  const known = [...fieldsOf(InstanceTemplate).keys()];
  const template = respell(Properties, known, `${path}Properties.`);
  if (Plugin === undefined) return template;
  const driver = isString(Plugin) ? Plugin.replace(/^instance-/, '') : '';
  if (DRIVERS.some((each) => each === driver)) return { ...template, driver };
  if (!SIMULATORS.test(driver))
    throw new InvalidField(
      `${path}Plugin`,
      `must be one of ${DRIVERS.join(', ')}, with an instance request as its Properties`,
    );
  const entries = Object.entries(template);
  const notes = entries.flatMap(([key, value]) =>
    known.includes(key) ? [] : [[key, typeof value === 'object' ? JSON.stringify(value) : value] as const],
  );
  const own = Object.fromEntries(entries.filter(([key]) => known.includes(key)));
  return withMore({ ...own, driver: 'sim' }, 'hints', Object.fromEntries(notes));
}

/** Adds entries to one of a template's maps, whose own entries win. */
function withMore(template: unknown, field: 'labels' | 'hints', more: unknown): unknown {
  if (!isRecord(template) || !isRecord(more) || Object.keys(more).length === 0) return template;
  const { [field]: own = {} } = template;
  return isRecord(own) ? { ...template, [field]: { ...more, ...own } } : template;
}

export function fromInfraKit(body: Fields): Fields {
  const { name, tags, properties, path } = unwrap(body);
  const parts = section(properties, ['Allocation', 'Instance', 'Flavor', 'Health', 'Update', 'MaxParallel'], path);
  const { Size, LogicalIDs } = section(parts.Allocation, ['Size', 'LogicalIDs'], `${path}Allocation.`);
  const logicalIds = Array.isArray(LogicalIDs) && LogicalIDs.length === 0 ? undefined : LogicalIDs;
  const spec = {
    name,
    size: (Size === 0 || Size === '0') && logicalIds !== undefined ? undefined : Size,
    logicalIds,
    template: withMore(templateOf(parts.Instance, `${path}Instance.`), 'labels', tags),
    flavor: parts.Flavor,
    health: parts.Health,
    update: parts.Update,
    maxParallel: parts.MaxParallel,
  };
  return Object.fromEntries(Object.entries(spec).filter(([, value]) => value !== undefined));
}

/** An attachment is a name, or `{ID, Type}`. Whatever its type, here it is a disk. */
const attachmentOf = (given: unknown, path: string): unknown =>
  isRecord(given) ? section(given, ['ID', 'Type'], path).ID : given;

export function fromVanilla(properties: Fields, path: string): Fields {
  const names = ['init', 'tags', 'attachments', 'health', 'drain', 'InitScriptTemplateURL'];
  const { InitScriptTemplateURL: url = '', attachments, ...rest } = respell(properties, names, path);
  if (url !== '')
    throw new InvalidField(`${path}InitScriptTemplateURL`, 'drover fetches no templates; put the lines under Init');
  const disks = Array.isArray(attachments)
    ? attachments.map((each, index) => attachmentOf(each, `${path}attachments[${index}].`))
    : attachments;
  return disks === undefined ? rest : { ...rest, attachments: disks };
}
