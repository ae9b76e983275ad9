// XML as a tree that knows its lines. Makers differ in prefixes, namespaces and even case, so names are matched
// by their local part alone, in any case.
import { XMLParser, XMLValidator } from 'fast-xml-parser';
import { z } from 'zod';
import { messageOf } from '#libs/runtime';
import { type Place, refusalAt } from './machine';

const MAX_DEPTH = 64;
const MAX_ELEMENTS = 20_000;

export class Element {
  constructor(
    readonly name: string,
    readonly place: Place,
    readonly text: string,
    readonly children: readonly Element[],
    private readonly attributes: ReadonlyMap<string, string>,
  ) {}

  /** An empty one counts as missing. */
  attribute(name: string): string | undefined {
    return this.attributes.get(name.toLowerCase()) || undefined;
  }

  is(...names: string[]): boolean {
    return names.some((name) => name.toLowerCase() === this.name);
  }

  /** The elements at a path such as `devices/disk`. */
  all(path: string): Element[] {
    const below = (found: Element[], name: string): Element[] =>
      found.flatMap(({ children }) => children.filter((child) => child.name === name));
    return path.toLowerCase().split('/').reduce(below, [this]);
  }

  first(path: string): Element | undefined {
    return this.all(path)[0];
  }

  textOf(path: string): string | undefined {
    return this.first(path)?.text || undefined;
  }

  descendants(): Element[] {
    return this.children.flatMap((child) => [child, ...child.descendants()]);
  }
}

const localName = (name: string): string => name.slice(name.indexOf(':') + 1).toLowerCase();

const parser = new XMLParser({
  preserveOrder: true,
  ignoreAttributes: false,
  attributeNamePrefix: '',
  parseTagValue: false,
  ignoreDeclaration: true,
  ignorePiTags: true,
  // eslint-disable-next-line @typescript-eslint/no-deprecated -- Without it, or a further package, `&#233;` stays as it is.
  htmlEntities: true,
  captureMetaData: true,
  maxNestedTags: MAX_DEPTH,
});

const isObject = (value: unknown): value is object => typeof value === 'object' && value !== null;
const nodesSchema = z.array(z.custom<object>(isObject));
const attributesSchema = z.record(z.string(), z.string()).default({});
const positionSchema = z.object({ startIndex: z.number() });
const POSITION = XMLParser.getMetaDataSymbol().valueOf();

/** Gives the place of each offset, if they are asked for in order. */
function placesIn(text: string, file: string): (offset: number) => Place {
  let [line, at] = [1, 0];
  return (offset) => {
    for (; at < offset; at++) if (text[at] === '\n') line++;
    return { file, line };
  };
}

function elementsOf(nodes: readonly object[], placeOf: (offset: number) => Place): Element[] {
  return nodes.flatMap((node) => {
    const name = Object.keys(node).find((key) => key !== ':@' && key !== '#text');
    if (name === undefined) return [];
    const place = placeOf(positionSchema.parse(Reflect.get(node, POSITION)).startIndex);
    const inside = nodesSchema.parse(Reflect.get(node, name));
    const text = inside.map((each) => ('#text' in each ? String(each['#text']) : '')).join('');
    const attributes = Object.entries(attributesSchema.parse(Reflect.get(node, ':@')))
      .filter(([key]) => !key.startsWith('xmlns'))
      .map(([key, value]) => [localName(key), value.trim()] as const);
    // Of two with one local name, such as `ovf:id` and `ovirt:id`, the first counts.
    return new Element(localName(name), place, text.trim(), elementsOf(inside, placeOf), new Map(attributes.reverse()));
  });
}

/** The text must have `\n` for line ends. */
export function parseXml(text: string, file: string): Element {
  const placeOf = placesIn(text, file);
  const declared = text.search(/<!(DOCTYPE|ENTITY)/i);
  if (declared >= 0) throw refusalAt(placeOf(declared), 'it has a DTD or an entity, which drover does not read');
  if (text.split(/<[^/]/, MAX_ELEMENTS + 2).length > MAX_ELEMENTS + 1)
    throw refusalAt({ file }, `it has over ${MAX_ELEMENTS} elements`);
  const verdict = XMLValidator.validate(text.trimStart());
  if (verdict !== true) {
    const skipped = text.slice(0, text.search(/\S/)).split('\n').length - 1;
    const isOpen = /^(Invalid '\[|Unclosed tag)/.test(verdict.err.msg);
    const line = isOpen ? text.trimEnd().split('\n').length : verdict.err.line + skipped;
    const cause = isOpen ? 'it ends inside an element, so it may be cut short' : verdict.err.msg.slice(0, 200);
    throw refusalAt({ file, line }, `it is not well-formed XML: ${cause}`);
  }
  let nodes: unknown;
  try {
    nodes = parser.parse(text);
  } catch (error) {
    const words = messageOf(error);
    throw refusalAt(
      { file },
      /nested/i.test(words) ? `its elements are nested over ${MAX_DEPTH} deep` : words.slice(0, 200),
    );
  }
  const [root, second] = elementsOf(nodesSchema.parse(nodes), placeOf);
  if (!root || second) throw refusalAt(second?.place ?? { file }, 'it must have exactly one top element');
  return root;
}
