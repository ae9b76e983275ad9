// Writes the JSON Schema of the public events, from the type `ClusterFact`. It needs a build, for their descriptions.
// With --print it leaves the file alone.
import { writeFileSync } from 'node:fs';
import path from 'node:path';
import * as generator from 'ts-json-schema-generator';
import { EVENT_TYPES } from '#libs/domain';

const root = path.dirname(import.meta.dirname);

// The generator ignores `outDir`, by which "#libs/..." resolves, so it has a tsconfig of its own.
const config = {
  ...generator.DEFAULT_CONFIG,
  tsconfig: path.join(root, 'scripts/tsconfig.events.json'),
  skipTypeCheck: true,
  expose: 'none',
  topRef: false,
  jsDoc: 'none',
};
const program = generator.createProgram(config);
// Later releases may add codes, so a reason's is any text.
const parser = generator.createParser(program, config, (chain) =>
  chain.addNodeParser({
    supportsNode: ({ typeName }) => typeName?.escapedText === 'ReasonCode',
    createType: () => new generator.StringType(),
  }),
);
const generated = new generator.SchemaGenerator(
  program,
  parser,
  generator.createFormatter(config),
  config,
).createSchema('ClusterFact');

// A type that holds itself, as a flavor does, gets a definition. The generator names it by its place in the source.
const nested = Object.keys(generated.definitions);
const { anyOf: facts, definitions } = JSON.parse(JSON.stringify(generated), (key, value) => {
  // Later releases may add fields. The generator's own option for that loses the types of an intersection's fields.
  if (key === 'additionalProperties' && (value === false || value.not)) return undefined;
  return key === '$ref' ? `#/$defs/nested-${nested.indexOf(value.replace('#/definitions/', '')) + 1}` : value;
});
const $defs = Object.fromEntries(nested.map((name, index) => [`nested-${index + 1}`, definitions[name]]));

/** `publicData` leaves out the same field. */
function withoutStatus({ anyOf, ...data }) {
  if (anyOf) return { anyOf: anyOf.map(withoutStatus) };
  const required = data.required?.filter((name) => name !== 'status');
  return { ...data, required, properties: { ...data.properties, status: undefined } };
}

const refs = new Map();
for (const { properties } of facts) {
  // Types that share their data share a definition, which has the name of one of them.
  const types = (properties.type.enum ?? [properties.type.const]).toSorted();
  $defs[types[0]] = withoutStatus(properties.data);
  for (const type of types) refs.set(type, `#/$defs/${types[0]}`);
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
  $defs,
};

const json = JSON.stringify(schema, null, 2);
if (process.argv.includes('--print')) console.log(json);
else writeFileSync(path.join(root, 'docs/events.schema.json'), `${json}\n`);
