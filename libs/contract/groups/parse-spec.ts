// Reads a group's spec in any of the forms that people write, and gives it in one.
import { isNumber, isString } from 'class-validator';
import { type FlavorSpec, numberIn, type Probe } from '#libs/domain';
import type { GroupSpecRequest } from './shapes';
import { fieldAsWritten, fromInfraKit, fromVanilla, isInfraKit, respell } from './infrakit';
import { isRecord } from '../shapes/rules';
import { parseCoerced } from '../shapes/coerce';
import { InvalidField } from '../shapes/parse';

const PROBES = ['tcp', 'http', 'exec'] as const;

const withCommand = (given: unknown): unknown => {
  if (isString(given) || Array.isArray(given)) return withCommand({ command: given });
  return isRecord(given) && isString(given.command) ? { ...given, command: ['sh', '-c', given.command] } : given;
};

const isPort = (given: unknown): boolean => isNumber(given) || (isString(given) && numberIn(given) !== undefined);

const withPort = (given: unknown): unknown => (isPort(given) ? { port: given } : given);

function withProbes(given: unknown): unknown {
  if (!isRecord(given)) return given;
  const { tcp, http, exec } = given;
  return {
    ...given,
    ...(tcp !== undefined && { tcp: withPort(tcp) }),
    ...(http !== undefined && { http: isString(http) && !isPort(http) ? { path: http } : withPort(http) }),
    ...(exec !== undefined && { exec: withCommand(exec) }),
  };
}

function requireOneProbe(probe: Probe | undefined, path: string): void {
  const given = PROBES.filter((kind) => probe?.[kind]);
  if (given.length > 1) throw new InvalidField(path, `takes one of tcp, http and exec, and has ${given.join(' and ')}`);
}

/** Its keys ignore letter case, as InfraKit's do. Parsing `properties` has bounded how deep this goes. */
function parseFlavor(given: unknown, path: string): FlavorSpec {
  const fields = isRecord(given) ? respell(given, ['plugin', 'properties'], `${path}.`) : undefined;
  const { plugin: name, properties: own } = fields ?? {};
  const named = fields && {
    ...fields,
    // InfraKit knows a plugin by the name that it was started under, such as flavor-vanilla or french_vanilla.
    plugin: (isString(name) && /(?:^|[-_/])(vanilla|combo)$/i.exec(name)?.[1]?.toLowerCase()) || name,
    ...(Array.isArray(own) && { properties: { flavors: own } }),
  };
  const { plugin, properties } = parseCoerced('FlavorRequest', named ?? given, path);
  if (!properties) return { plugin };
  const at = `${path}.properties`;
  if (plugin === 'combo') {
    const spelt = respell(properties, ['flavors'], `${at}.`);
    const { flavors } = spelt;
    const parts = Array.isArray(flavors)
      ? flavors.map((part, index) => parseFlavor(part, `${at}.flavors[${index}]`))
      : flavors;
    return { plugin, properties: parseCoerced('ComboProperties', { ...spelt, flavors: parts }, at) };
  }
  const spelt = fromVanilla(properties, `${at}.`);
  const { init, health, drain } = spelt;
  const long = {
    ...spelt,
    ...(isString(init) && { init: [init] }),
    ...(health !== undefined && { health: withProbes(health) }),
    ...(drain !== undefined && { drain: withCommand(drain) }),
  };
  const vanilla = parseCoerced('VanillaProperties', long, at);
  requireOneProbe(vanilla.health, `${at}.health`);
  return { plugin, properties: vanilla };
}

function parseOwnShape(body: unknown): GroupSpecRequest {
  if (!isRecord(body)) return parseCoerced('GroupSpecRequest', body);
  const { health, flavor } = body;
  const spec = parseCoerced('GroupSpecRequest', {
    ...body,
    ...(health !== undefined && { health: withProbes(health) }),
    ...(flavor !== undefined && { flavor: parseFlavor(flavor, 'flavor') }),
  });
  requireOneProbe(spec.health, 'health');
  return spec;
}

/** A complaint names the field as the spec has it. */
export function parseGroupSpec(body: unknown): GroupSpecRequest {
  if (!isInfraKit(body)) return parseOwnShape(body);
  const converted = fromInfraKit(body);
  try {
    return parseOwnShape(converted);
  } catch (error) {
    throw error instanceof InvalidField ? new InvalidField(fieldAsWritten(body, error.field), error.problem) : error;
  }
}
