// Constraints, in the dialects of both Jujus. They are stored as they were typed.
import { isRefused, refuse, type Refused } from '../basics/refusal';
import type { InstanceSpec } from './instance-spec';

/** Null lifts a requirement. The numbers are minimums. */
export type Constraints = Readonly<{
  arch?: string | null;
  cores?: number | null;
  memoryMiB?: number | null;
  rootDiskMiB?: number | null;
  tags?: readonly string[] | null;
}>;

type Key = Readonly<{ field: keyof Constraints; expected: string; read: (text: string) => Constraints | undefined }>;

const ARCHES = ['amd64', 'i386', 'arm', 'armhf', 'arm64', 'ppc64el'];
const SIZE = 'a size in MiB, or with M, G, T or P';

const numberIn = (form: RegExp, text: string): number | undefined =>
  form.test(text) && text.length < 16 ? Number(text) : undefined;

function sizeIn(text: string): number | undefined {
  const [, amount, unit = 'M'] = /^(\d{1,15}(?:\.\d{0,15})?|\.\d{1,15})([MGTP])?$/i.exec(text) ?? [];
  return amount === undefined ? undefined : Math.ceil(Number(amount) * 1024 ** 'MGTP'.indexOf(unit.toUpperCase()));
}

const tagsIn = (text: string): string[] | undefined =>
  text.split(',').every((tag) => /^[A-Za-z0-9][\w.:/-]*$/.test(tag)) ? text.split(',') : undefined;

const key = <F extends keyof Constraints>(field: F, expected: string, read: (text: string) => Constraints[F]): Key => ({
  field,
  expected,
  read: (text) => {
    const value = text === '' || text === 'any' ? null : read(text);
    return value === undefined ? undefined : { [field]: value };
  },
});

const KEYS = new Map<string, Key>([
  ['arch', key('arch', `one of ${ARCHES.join(', ')}`, (text) => ARCHES.find((arch) => arch === text))],
  ['cpu', key('cores', 'a number, 0 or more', (text) => numberIn(/^(\d+\.?\d*|\.\d+)$/, text))],
  ['cpu-cores', key('cores', 'a whole number, 0 or more', (text) => numberIn(/^\d+$/, text))],
  ['mem', key('memoryMiB', SIZE, sizeIn)],
  ['root-disk', key('rootDiskMiB', SIZE, sizeIn)],
  ['tags', key('tags', 'words with commas between', tagsIn)],
]);

const pairsIn = (text: string): string[] => text.split(/\s+/).filter(Boolean);

const keyOf = (pair: string): Key | undefined => KEYS.get(pair.slice(0, pair.indexOf('=')));

export function parseConstraints(text: string): Constraints | Refused {
  const fault = (detail: string): Refused => refuse('invalid', detail, 'constraints');
  let constraints: Constraints = {};
  for (const pair of pairsIn(text)) {
    const at = pair.indexOf('=');
    if (at < 1) return fault(`"${pair}" is not KEY=VALUE`);
    const [name, known] = [pair.slice(0, at), keyOf(pair)];
    if (!known) return fault(`"${name}" is not a known key; the keys are ${[...KEYS.keys()].join(', ')}`);
    if (known.field in constraints) return fault(`${name} is given twice`);
    const read = known.read(pair.slice(at + 1));
    if (!read) return fault(`${name} must be ${known.expected}`);
    constraints = { ...constraints, ...read };
  }
  return constraints;
}

/** Gives them tidied, if an instance could meet them. */
export function checkConstraints(text: string): Readonly<{ text: string }> | Refused {
  const constraints = parseConstraints(text);
  if (isRefused(constraints)) return constraints;
  return (constraints.arch ?? 'amd64') === 'amd64'
    ? { text: pairsIn(text).join(' ') }
    : refuse('invalid', `arch is ${constraints.arch ?? ''}, and every guest of drover is amd64`, 'constraints');
}

/** The service's override the project's, key by key. */
export const mergeConstraints = (project: string, service: string): string =>
  [...new Map([...pairsIn(project), ...pairsIn(service)].map((pair) => [keyOf(pair)?.field, pair])).values()].join(' ');

/** A tag asks for a host whose label of that name is `true`. */
export function withConstraints(spec: InstanceSpec, constraints: Constraints): InstanceSpec {
  const { cores, memoryMiB, rootDiskMiB, tags } = constraints;
  return {
    ...spec,
    cores: Math.max(spec.cores, Math.ceil(cores ?? 0)),
    memoryMiB: Math.max(spec.memoryMiB, memoryMiB ?? 0),
    diskMiB: rootDiskMiB ? Math.max(spec.diskMiB ?? 0, rootDiskMiB) : spec.diskMiB,
    hostLabels: { ...spec.hostLabels, ...Object.fromEntries((tags ?? []).map((tag) => [tag, 'true'])) },
  };
}

/** What it lacks, if anything. */
export function shortfallOf(spec: InstanceSpec, constraints: Constraints): string | null {
  const needed = withConstraints(spec, constraints);
  if (needed.cores > spec.cores) return `has ${spec.cores} of the ${needed.cores} cores`;
  if (needed.memoryMiB > spec.memoryMiB) return `has ${spec.memoryMiB} of the ${needed.memoryMiB} MiB of memory`;
  if (needed.diskMiB !== spec.diskMiB) return `has ${spec.diskMiB ?? 0} of the ${needed.diskMiB ?? 0} MiB of root disk`;
  const tag = constraints.tags?.find((each) => spec.hostLabels[each] !== 'true');
  return tag === undefined ? null : `is not bound to hosts with the tag ${tag}`;
}
