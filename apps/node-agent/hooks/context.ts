// Writes out every answer that a hook's tools can give, so that a guest needs no parser. See hook-tools/lib/tool.sh.
import { hash } from 'node:crypto';
import { Scalar, stringify } from 'yaml';
import { z } from 'zod';
import type { HookContext, RelationContext, RelationSettings } from '#libs/domain';
import type { Files } from './archive';
import { parseRange } from './effects';

const hookNameSchema = z.string().regex(/^[^/\0]+$/);

export const hookContextSchema: z.ZodType<HookContext> = z.object({
  unit: z.string(),
  hook: hookNameSchema,
  config: recordOf(z.union([z.string(), z.number(), z.boolean(), z.null()])),
  floats: z.array(z.string()),
  privateAddress: z.string(),
  publicAddress: z.string(),
  openPorts: z.array(z.string()),
  relations: z.array(
    z.object({ id: z.int(), name: z.string(), members: z.array(z.string()), settings: recordOf(recordOf(z.string())) }),
  ),
  relationId: z.int().nullable(),
  remoteUnit: z.string().nullable(),
  series: z.array(z.object({ hook: hookNameSchema, remoteUnit: z.string() })).optional(),
});

/** `z.record` would drop the key `__proto__`. */
function recordOf<T>(value: z.ZodType<T>): z.ZodType<Record<string, T>> {
  const fits = (each: unknown): boolean => value.safeParse(each).success;
  const isRecord = (given: unknown): boolean =>
    typeof given === 'object' && !!given && Object.values(given).every(fits);
  return z.custom<Record<string, T>>(isRecord);
}

type File = readonly [path: string, content: string | null];
type Formats = Readonly<{ smart: string; json: string; yaml: string }>;
type Value = Readonly<{ key: string; value: string | number | boolean | null; isFloat?: boolean }>;

/** Charms read YAML 1.1, where a bare `yes` is no string. */
const yamlOf = (value: unknown): string => stringify(value, { compat: 'yaml-1.1', lineWidth: 0 });

/** `name_for` in the guest does the same. */
const fileNameOf = (text: string): string => (/^[\w.-]{0,100}$/.test(text) ? `k-${text}` : `h-${hash('sha256', text)}`);

const filesOf = (path: string, formats: Formats): File[] =>
  Object.entries(formats).map(([format, content]) => [`${path}.${format}`, content]);

/** A whole number keeps its point if it is a float, for the languages that tell the two apart. */
const jsonOf = ({ value, isFloat }: Value): string =>
  isFloat ? JSON.stringify(value).replace(/^-?\d+$/, '$&.0') : JSON.stringify(value);

const nodeOf = ({ value, isFloat }: Value): Scalar =>
  Object.assign(new Scalar(value), isFloat && { minFractionDigits: 1 });

function scalar(given: Value): Formats {
  const { value } = given;
  const smart = typeof value === 'string' ? value : value === true ? 'True' : value === false ? 'False' : jsonOf(given);
  return { smart: `${smart}\n`, json: `${jsonOf(given)}\n`, yaml: yamlOf(nodeOf(given)) };
}

function list(items: readonly string[]): Formats {
  return { smart: items.map((item) => `${item}\n`).join(''), json: `${JSON.stringify(items)}\n`, yaml: yamlOf(items) };
}

function map(values: readonly Value[]): Formats {
  const sorted = [...values].sort((a, b) => (a.key < b.key ? -1 : 1));
  const yaml = yamlOf(Object.fromEntries(sorted.map((each) => [each.key, nodeOf(each)])));
  const pairs = sorted.map((each) => `${JSON.stringify(each.key)}:${jsonOf(each)}`);
  return { smart: yaml, json: `{${pairs.join(',')}}\n`, yaml };
}

const tableFiles = (folder: string, values: readonly Value[]): File[] => [
  ...filesOf(`${folder}/all`, map(values)),
  ...values.flatMap((each) => filesOf(`${folder}/${fileNameOf(each.key)}`, scalar(each))),
];

function configFiles({ config, floats }: HookContext): File[] {
  const values = Object.entries(config).map(([key, value]) => ({ key, value, isFloat: floats.includes(key) }));
  const set = values.filter(({ value }) => value !== null);
  return [...tableFiles('config', set), ...filesOf('config/all-with-unset', map(values))];
}

const valuesOf = (table: RelationSettings): Value[] => Object.entries(table).map(([key, value]) => ({ key, value }));

const folderOf = (top: string, relation: number, unit: string): string =>
  `${top}/${relation}/${fileNameOf(unit.replace('/', '.'))}`;

function relationFiles({ id, members, settings }: RelationContext, own: string): File[] {
  const [folder, values] = [folderOf('relations', id, own), valuesOf(settings[own] ?? {})];
  // The guest puts the unit's own map together again once the hook has changed it.
  const keys = values.map(({ key }): File => [`${folder}/${fileNameOf(key)}.key`, `${key}\n`]);
  return [...filesOf(`relations/${id}/members`, list([...members].sort())), ...tableFiles(folder, values), ...keys];
}

/** The other units' settings, which are most of a large relation's context. */
const remoteFiles = ({ relations, unit: own }: HookContext, top: string): File[] =>
  relations.flatMap(({ id, settings }) =>
    Object.entries(settings).flatMap(([unit, table]) =>
      unit === own ? [] : tableFiles(folderOf(top, id, unit), valuesOf(table)),
    ),
  );

function endpointFiles({ relations }: HookContext): File[] {
  const named = [...new Set(relations.map(({ name }) => name))].flatMap((endpoint) => {
    const ids = relations.filter(({ name }) => name === endpoint).map(({ id }) => `${endpoint}:${id}`);
    return filesOf(`endpoints/${fileNameOf(endpoint)}`, list(ids.sort()));
  });
  return [...named, ...filesOf('endpoints/none', list([]))];
}

function portFile(range: string): File {
  const { protocol, from, to } = parseRange(range);
  return [`ports/${protocol}.${100_000 + from}.${100_000 + to}`, ''];
}

function environmentOf({ unit, hook, relations, relationId, remoteUnit }: HookContext): string {
  const relation = relations.find(({ id }) => id === relationId);
  const variables = {
    JUJU_UNIT_NAME: unit,
    JUJU_HOOK_NAME: hook,
    ...(relation && { JUJU_RELATION: relation.name, JUJU_RELATION_ID: `${relation.name}:${relation.id}` }),
    ...(remoteUnit !== null && { JUJU_REMOTE_UNIT: remoteUnit }),
  };
  return Object.entries(variables)
    .map(([name, value]) => `export ${name}='${value.replaceAll("'", "'\\''")}'\n`)
    .join('');
}

/** The hooks of a series share the other units' settings, so those are left out once the guest has them. */
export function renderContext(context: HookContext, guestHasSeries = false): Files {
  const remotes = guestHasSeries ? [] : remoteFiles(context, context.series ? 'series/remotes' : 'relations');
  return new Map([
    ['environment', environmentOf(context)],
    ...filesOf('private-address', scalar({ key: '', value: context.privateAddress })),
    ...filesOf('public-address', scalar({ key: '', value: context.publicAddress })),
    ...configFiles(context),
    ...endpointFiles(context),
    ...context.relations.flatMap((relation) => relationFiles(relation, context.unit)),
    ...remotes,
    ['ports', null],
    ...context.openPorts.map(portFile),
  ]);
}
