// Writes the JSON Schema of the public events, from the type `ClusterFact`. It needs a build, for their descriptions.
// With --print it leaves the file alone.
import { writeFileSync } from 'node:fs';
import path from 'node:path';
import ts from 'typescript';
import { EVENT_TYPES } from '#libs/domain';

const root = path.dirname(import.meta.dirname);
const entry = path.join(root, 'libs/domain/cluster/events.ts');
const { options } = ts.parseJsonConfigFileContent(
  { ...ts.readConfigFile(path.join(root, 'tsconfig.json'), ts.sys.readFile).config, include: [] },
  ts.sys,
  root,
);
const program = ts.createProgram([entry], { ...options, types: [], incremental: false });
const checker = program.getTypeChecker();

const $defs = {};

const is = (type, flags) => (type.flags & flags) !== 0;
const membersOf = (type) => (type.isUnion() ? type.types : [type]);
const fieldOf = (type, name) => checker.getTypeOfSymbol(checker.getPropertyOfType(type, name));

/** The compiler orders a union as it happened to meet the members, so all is sorted to keep the file stable. */
const sorted = (items, keyOf = JSON.stringify) => items.toSorted((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1));

function unionSchema(members) {
  const isLiteral = (type) => type.isStringLiteral() || type.isNumberLiteral();
  const flags = members.filter((type) => is(type, ts.TypeFlags.BooleanLiteral));
  const literals = members.filter(isLiteral).map(({ value }) => value);
  const choices = [
    ...(literals.length > 0 ? [{ enum: sorted(literals) }] : []),
    ...(flags.length === 2 ? [{ type: 'boolean' }] : flags.map((flag) => ({ const: flag.intrinsicName === 'true' }))),
    ...sorted(members.filter((type) => !isLiteral(type) && !flags.includes(type)).map(memberSchema)),
  ];
  if (choices.length <= 1) return choices[0] ?? false;
  const arePlain = choices.every((choice) => Object.keys(choice).join() === 'type');
  return arePlain ? { type: choices.map(({ type }) => type) } : { anyOf: choices };
}

function memberSchema(type) {
  if (is(type, ts.TypeFlags.StringLike)) return { type: 'string' };
  if (is(type, ts.TypeFlags.Number)) return { type: 'number' };
  if (is(type, ts.TypeFlags.Null)) return { type: 'null' };
  if (is(type, ts.TypeFlags.Unknown)) return {};
  if (checker.isArrayType(type) || checker.isTupleType(type))
    return { type: 'array', items: schemaOf(type.getNumberIndexType()) };
  if (is(type, ts.TypeFlags.Object | ts.TypeFlags.Intersection)) return nestedSchema(type);
  throw new Error(`An event holds ${checker.typeToString(type)}, which has no JSON Schema here.`);
}

const entered = new Set();
const recursive = new Map();

/** A type that holds itself, as a flavor does, gets a definition of its own. */
function nestedSchema(type) {
  if (entered.has(type) && !recursive.has(type)) recursive.set(type, `nested-${recursive.size + 1}`);
  if (!recursive.has(type)) {
    entered.add(type);
    const schema = objectSchema(type);
    entered.delete(type);
    if (!recursive.has(type)) return schema;
    $defs[recursive.get(type)] = schema;
  }
  return { $ref: `#/$defs/${recursive.get(type)}` };
}

const schemaOf = (type) =>
  unionSchema(membersOf(type).filter((member) => !is(member, ts.TypeFlags.Undefined | ts.TypeFlags.Never)));

function objectSchema(type, hidden = []) {
  const fields = sorted(checker.getPropertiesOfType(type), ({ name }) => name).filter(
    ({ name }) => !hidden.includes(name),
  );
  const isRequired = (field) =>
    !membersOf(checker.getTypeOfSymbol(field)).some((member) => is(member, ts.TypeFlags.Undefined));
  const required = fields.filter(isRequired).map(({ name }) => name);
  const rest = type.getStringIndexType();
  return {
    type: 'object',
    ...(required.length > 0 && { required }),
    properties: Object.fromEntries(fields.map((field) => [field.name, schemaOf(checker.getTypeOfSymbol(field))])),
    ...(rest && !is(rest, ts.TypeFlags.Never) && { additionalProperties: schemaOf(rest) }),
  };
}

const facts = checker
  .getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(entry)))
  .find(({ name }) => name === 'ClusterFact');

const refs = new Map();
for (const fact of membersOf(checker.getDeclaredTypeOfSymbol(facts))) {
  const types = sorted(membersOf(fieldOf(fact, 'type')).map(({ value }) => value));
  // Types that share their data share a definition, which has the name of one of them.
  const [name] = types;
  // `publicData` leaves out the same field.
  const shapes = membersOf(fieldOf(fact, 'data')).map((data) => objectSchema(data, ['status']));
  $defs[name] = shapes.length === 1 ? shapes[0] : { anyOf: sorted(shapes) };
  for (const type of types) refs.set(type, `#/$defs/${name}`);
}

const text = (description, more) => ({ type: 'string', description, ...more });

const envelope = {
  specversion: { const: '1.0' },
  id: text('Its position in the log', { pattern: '^[0-9]+$' }),
  source: text('/drover/CLUSTER/GENERATION', { pattern: '^/drover/[^/]+/[0-9]+$' }),
  type: text('What happened'),
  subject: text('To what, as KIND/ID'),
  time: text('Never earlier than the event before', { format: 'date-time' }),
  actor: text('The user or service that asked'),
  data: { type: 'object' },
};

const schema = {
  $schema: 'https://json-schema.org/draft/2020-12/schema',
  title: 'A drover event',
  description: 'CloudEvents 1.0. Later releases may add types and fields.',
  type: 'object',
  required: Object.keys(envelope),
  properties: envelope,
  oneOf: Object.entries(EVENT_TYPES).map(([type, description]) => ({
    title: `drover.${type}`,
    description,
    properties: { type: { const: `drover.${type}` }, data: { $ref: refs.get(type) } },
  })),
  $defs: Object.fromEntries(sorted(Object.entries($defs), ([name]) => name)),
};

const json = JSON.stringify(schema, null, 2);
if (process.argv.includes('--print')) console.log(json);
else writeFileSync(path.join(root, 'docs/events.schema.json'), `${json}\n`);
