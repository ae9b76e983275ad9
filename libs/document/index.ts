// A YAML or JSON file that someone wrote, with the line of each field kept so that a refusal can point at it.
import {
  type Document as Yaml,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  parseAllDocuments,
  type Tags,
  visit,
  type YAMLError,
} from 'yaml';
import { Failure, messageOf } from '#libs/runtime';
import { decodeText } from './encoding';

export * from './encoding';

export type Document = Readonly<{
  /** Nothing in it is lost as JSON. */
  fields: Readonly<Record<string, unknown>>;
  /** Such as `web.yaml:7`, for a path such as `nics[0].network`. A field that is not there has its nearest parent's. */
  placeOf: (field: string) => string;
}>;

type Flaw = Readonly<{ offset: number; cause: string }>;

export const MAX_DOCUMENT_BYTES = 2 ** 20;

/** Repeated keys are looked for here, since the library's own search takes quadratic time. */
const OPTIONS = { merge: true, uniqueKeys: false, stringKeys: true, resolveKnownTags: false, prettyErrors: false };

/** Dates stay text, and the other types that JSON lacks are refused. */
const plainTags = (tags: Tags): Tags => [
  ...tags.filter((tag) => typeof tag === 'string' || !/:(binary|omap|pairs|set|timestamp)$/.test(tag.tag)),
  // Python 2 marks its text so.
  { tag: 'tag:yaml.org,2002:python/unicode', resolve: (text: string) => text },
];

const CAUSES: Partial<Record<YAMLError['code'], string>> = {
  TAB_AS_INDENT: 'YAML is indented with spaces, and this line has a tab',
  MULTILINE_IMPLICIT_KEY: 'expected `name: value`, with a plain space after the colon',
  NON_STRING_KEY: 'a key must be plain text; put a value that starts with "{" or "[" in quotes',
  BLOCK_AS_IMPLICIT_KEY: 'check the indentation here and on the next line, and put a value that has ": " in quotes',
};

/**
 * `charm` is YAML 1.1 as Juju reads it: bare `yes`, `no`, `on` and `off` are booleans, `0755` is octal, and of a key
 * that is given twice the last counts. In `as-typed`, every scalar but null
 * is its text, so that `1.10` stays as it is. `spec` is for a reader that takes numbers in quotes: only those that
 * would lose their spelling are text, and the fields may be the one item of a list, as InfraKit's manager has them.
 */
export type Dialect = 'charm' | '1.2' | 'as-typed' | 'spec';

export function parseDocument(bytes: Buffer, source: string, dialect: Dialect = '1.2'): Document {
  if (bytes.length > MAX_DOCUMENT_BYTES) throw new Failure(`${source}: it is larger than 1 MiB`);
  const text = decodeText(bytes)?.replace(/\r\n?/g, '\n');
  if (text === undefined) throw new Failure(`${source}: it is not UTF-8 or UTF-16 text; save it as UTF-8`);
  const lineCounter = new LineCounter();
  const placeAt = (offset?: number): string =>
    offset === undefined ? source : `${source}:${lineCounter.linePos(offset).line}`;
  try {
    const version: '1.1' | '1.2' = dialect === 'charm' ? '1.1' : '1.2';
    const options = { ...OPTIONS, version, customTags: plainTags, lineCounter };
    const [yaml, extra] = parseAllDocuments(text, options).filter((each) => !isBlank(each));
    if (!yaml) throw new Failure(`${source}: it is empty`);
    if (dialect === 'spec') prepareSpec(yaml, source);
    const blank = dialect === 'as-typed' ? keepAsTyped(yaml) : undefined;
    const flaw =
      flawIn(yaml, dialect === 'charm') ??
      blank ??
      (extra && { offset: extra.range[0], cause: 'a second document starts here; keep one' });
    if (flaw) throw new Failure(`${placeAt(flaw.offset)}: ${flaw.cause}`);
    return { fields: fieldsOf(yaml), placeOf: (field) => placeAt(offsetOf(yaml, yaml.contents, field)) };
  } catch (error) {
    if (error instanceof Failure) throw error;
    throw new Failure(`${source}: ${error instanceof RangeError ? 'it is nested too deeply' : messageOf(error)}`);
  }
}

/** As is left by a `---` at the end. */
const isBlank = ({ contents, errors }: Yaml): boolean =>
  errors.length === 0 && (contents === null || (isScalar(contents) && contents.value === null));

const startOf = (node: unknown): number | undefined => (isNode(node) ? node.range?.[0] : undefined);

/** Gives the first key that has no value: that is as likely an unquoted `#fff` as a null. */
function keepAsTyped(yaml: Yaml): Flaw | undefined {
  const flaws: Flaw[] = [];
  visit(yaml, {
    Scalar(_key, node) {
      if (node.value !== null && typeof node.value !== 'symbol') node.value = node.source;
    },
    Pair(_key, { key, value }) {
      if (value !== null && !(isScalar(value) && value.value === null && value.source === '')) return;
      const cause = `${String(key)} has no value; write null to reset it, or put its text in quotes`;
      flaws.push({ offset: startOf(key) ?? 0, cause });
    },
  });
  return flaws[0];
}

function prepareSpec(yaml: Yaml, source: string): void {
  const items = isSeq(yaml.contents) && yaml.contents.items.every(isMap) ? yaml.contents.items : [];
  if (items.length > 1) throw new Failure(`${source}: it lists ${items.length} specs; give each a file of its own`);
  yaml.contents = items[0] ?? yaml.contents;
  visit(yaml, {
    // A hint has no type to be read by.
    Pair: (_key, { key }) => (String(key) === 'hints' ? visit.SKIP : undefined),
    Scalar(_key, node) {
      if (Number.isFinite(node.value) && String(node.value) !== node.source) node.value = node.source;
    },
  });
}

function flawIn(yaml: Yaml, mayRepeatKeys: boolean): Flaw | undefined {
  const error = yaml.errors[0] ?? yaml.warnings[0];
  if (error) return { offset: error.pos[0], cause: CAUSES[error.code] ?? error.message };
  const flaws: Flaw[] = [];
  const found = (node: unknown, cause: string): symbol => {
    flaws.push({ offset: startOf(node) ?? 0, cause });
    return visit.BREAK;
  };
  if (!isMap(yaml.contents)) found(yaml.contents, 'expected fields, as in `name: value`');
  const anchors = new Map<string, unknown>();
  visit(yaml, {
    Node(_key, node, parents) {
      if (isAlias(node)) {
        if (!anchors.has(node.source)) return found(node, `*${node.source} names no anchor; put it in quotes`);
        const isInside = parents.some((parent) => parent === anchors.get(node.source));
        return isInside ? found(node, `*${node.source} is inside what it stands for`) : undefined;
      }
      if (node.anchor) anchors.set(node.anchor, node);
      if (isScalar(node) && typeof node.value === 'number' && !Number.isFinite(node.value))
        return found(node, `${node.source ?? ''} is not a finite number; if it is text, put it in quotes`);
      const keys = new Set<string>();
      for (const { key } of isMap(node) && !mayRepeatKeys ? node.items : []) {
        if (keys.has(String(key))) return found(key, `${String(key)} is given twice`);
        keys.add(String(key));
      }
      return undefined;
    },
  });
  return flaws[0];
}

function fieldsOf(yaml: Yaml): Document['fields'] {
  let fields: unknown;
  try {
    fields = yaml.toJS();
  } catch (error) {
    throw error instanceof ReferenceError ? new Error('its aliases repeat too much; write the values out') : error;
  }
  if (Buffer.byteLength(JSON.stringify(fields)) > MAX_DOCUMENT_BYTES)
    throw new Error('as JSON it is larger than 1 MiB');
  return Object.fromEntries(Object.entries(fields ?? {}));
}

/** Each way down from a node: how a path spells it, what marks its line, and what it holds. */
function stepsFrom(node: unknown): (readonly [step: string, mark: unknown, value: unknown])[] {
  if (isSeq(node)) return node.items.map((item, index) => [`[${index}]`, item, item]);
  return isMap(node) ? node.items.map(({ key, value }) => [String(key), key, value]) : [];
}

/** A key may itself have dots, so the path is matched against the keys rather than split. */
function offsetOf(yaml: Yaml, node: unknown, path: string): number | undefined {
  const leadsOn = (step: string, whole: string): boolean =>
    whole.startsWith(step) && /^($|[.[])/.test(whole.slice(step.length));
  const steps = stepsFrom(isAlias(node) ? node.resolve(yaml) : node)
    // Of a repeated key, the last counts.
    .reverse()
    .sort(([a], [b]) => b.length - a.length);
  const taken =
    steps.find(([step]) => leadsOn(step, path)) ??
    steps.find(([step]) => leadsOn(step.toLowerCase(), path.toLowerCase()));
  if (!taken) return undefined;
  const [step, mark, value] = taken;
  const rest = path.slice(step.length).replace(/^\./, '');
  return (rest === '' ? undefined : offsetOf(yaml, value, rest)) ?? startOf(mark);
}
