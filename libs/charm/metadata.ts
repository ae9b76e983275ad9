import {
  CHARM_NAME_RULE,
  type CharmEndpoint,
  type CharmMetadata,
  isCharmName,
  isSeries,
  MAX_NAME_LENGTH,
  SCOPES,
} from '#libs/domain';
import { Field } from './field';

type Role = CharmEndpoint['role'];

const LISTS = [
  ['provides', 'provider'],
  ['requires', 'requirer'],
  ['peers', 'peer'],
] as const;

/** Such names become file names and arguments of hook tools. */
const isWord = (text: string): boolean => text.length <= MAX_NAME_LENGTH && /^[A-Za-z][\w-]*$/.test(text);
const WORD_RULE = `up to ${MAX_NAME_LENGTH} letters, digits, "-" and "_", starting with a letter`;

const isReserved = (name: string): boolean => /^juju(-|$)/.test(name);

function interfaceOf(field: Field, role: Role): string {
  const name = field.text();
  if (!/^[!-~]{1,255}$/.test(name)) throw field.fault('an interface is named by one word, in ASCII');
  if (role !== 'requirer' && isReserved(name)) throw field.fault('the interfaces juju and juju-* are reserved');
  return name;
}

function limitOf(field: Field, fallback: number | null): number | null {
  const { unquoted: value = fallback } = field;
  if (value === null || (typeof value === 'number' && Number.isSafeInteger(value) && value >= 0)) return value;
  throw field.fault('must be a whole number, or empty for no limit');
}

function endpointOf(name: string, role: Role, field: Field): CharmEndpoint {
  if (!isWord(name)) throw field.fault(`an endpoint's name must be ${WORD_RULE}`);
  const limit = role === 'provider' ? null : 1;
  if (typeof field.value === 'string')
    return { name, role, interface: interfaceOf(field, role), scope: 'global', limit, optional: false };
  if (!field.isMap) throw field.fault("must be an interface's name, or fields with `interface` among them");
  return {
    name,
    role,
    interface: interfaceOf(field.at('interface'), role),
    scope: field.at('scope').oneOf(SCOPES),
    limit: limitOf(field.at('limit'), limit),
    optional: field.at('optional').flag(),
  };
}

const attaches = ({ role, scope }: CharmEndpoint): boolean => role === 'requirer' && scope === 'container';

function endpointsOf(root: Field, subordinate: boolean): CharmEndpoint[] {
  const endpoints = new Map<string, CharmEndpoint>();
  for (const [list, role] of LISTS) {
    for (const [name, field] of root.at(list).entries()) {
      const endpoint = endpointOf(name, role, field);
      if (endpoints.has(name)) throw field.fault('another endpoint has this name');
      if (isReserved(name) && !(subordinate && attaches(endpoint)))
        throw field.fault('the endpoint names juju and juju-* are reserved');
      endpoints.set(name, endpoint);
    }
  }
  return [...endpoints.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
}

function seriesOf(field: Field): string {
  if (isSeries(field.text()) && isWord(field.text())) return field.text();
  throw field.fault('must be lower-case letters, digits and "-", starting with a letter');
}

/** Keys that drover has no use for are ignored. */
export function parseMetadata(bytes: Buffer): CharmMetadata {
  const root = Field.parse(bytes, 'metadata.yaml');
  const name = root.at('name').text();
  if (!isCharmName(name) || name.length > MAX_NAME_LENGTH)
    throw root.at('name').fault(`must be up to ${MAX_NAME_LENGTH} ${CHARM_NAME_RULE}`);
  const summary = root.at('summary').text();
  const description = root.at('description').text();
  const subordinate = root.at('subordinate').flag();
  const endpoints = endpointsOf(root, subordinate);
  if (subordinate && !endpoints.some(attaches))
    throw root.at('subordinate').fault('needs an endpoint under `requires` with `scope: container`');
  return { name, summary, description, series: root.at('series').items().map(seriesOf), subordinate, endpoints };
}
