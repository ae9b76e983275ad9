// The blocks of the settings reference, from the request class that checks the settings and from their defaults.
import { fieldsOf, shapes } from '#libs/contract/shapes';
import { DEFAULT_SETTINGS } from '#libs/domain';
import { table } from './table.mjs';
import { VARIABLES } from './variables.mjs';

const UNITS = { Ms: { h: 3_600_000, m: 60_000, s: 1000, ms: 1 }, MiB: { T: 2 ** 20, G: 1024, M: 1 } };

/** As `drover settings set` takes it, in the largest unit that is exact. */
function typed(key, value) {
  const units = Object.entries(UNITS[/(Ms|MiB)$/.exec(key)?.[0]] ?? {});
  const [unit, size] = units.find(([, each]) => value % each === 0) ?? [];
  return `\`${unit ? `${value / size}${unit}` : value}\``;
}

function rangeOf(key, { schema, expected }) {
  if (schema.enum) return schema.enum.map((choice) => typed(key, choice)).join(' or ');
  return 'minimum' in schema ? `${typed(key, schema.minimum)} to ${typed(key, schema.maximum)}` : expected;
}

const settingRows = (shape, defaults, prefix = '') =>
  [...fieldsOf(shape)].flatMap(([key, { rule, description }]) =>
    rule.shape
      ? settingRows(rule.shape, defaults[key], `${key}.`)
      : [[`\`${prefix}${key}\``, description, typed(key, defaults[key]), rangeOf(key, rule)]],
  );

export const settingsPage = () => [
  '# Settings',
  '## Cluster settings',
  'An admin changes these while the cluster runs. A change applies at once to the whole cluster.',
  '```sh\ndrover settings show\ndrover settings set placement=pack hostTimeoutMs=10s\n```',
  'The command takes units, such as `10s` or `64G`. The API and `drover settings show` use plain milliseconds and MiB.',
  table(['Setting', 'Meaning', 'Default', 'Range'], settingRows(shapes.SettingsRequest, DEFAULT_SETTINGS)),
  '## Environment variables',
  ...Object.entries(VARIABLES).flatMap(([heading, variables]) => [
    `### ${heading}`,
    table(
      ['Variable', 'Meaning'],
      Object.entries(variables).map(([name, meaning]) => [`\`${name}\``, meaning]),
    ),
  ]),
];
