// Finds what would break a program that was written against an earlier OpenAPI document or catalogue of events. A later
// one may add routes, types of event, optional fields of requests, any field of an answer, and values of an enum.

/** Whether programs send the data or receive it. */
type Flow = 'sent' | 'received';

const FLOORS = ['minimum', 'exclusiveMinimum', 'minLength', 'minItems'];
const CEILINGS = ['maximum', 'exclusiveMaximum', 'maxLength', 'maxItems', 'maxProperties'];

const missing = (wanted: any[], among: any[]) => wanted.filter((each) => !among.includes(each));

const valuesOf = (schema: any): any[] | undefined => schema.enum ?? ('const' in schema ? [schema.const] : undefined);

function typeOf({ type, ...schema }: any): string {
  return type ?? (valuesOf(schema) ? typeof valuesOf(schema)![0] : 'anything');
}

class Comparison {
  private readonly entered = new Set<string>();

  constructor(
    private readonly oldDocument: any,
    private readonly newDocument: any,
  ) {}

  schemas(old: any, now: any, flow: Flow, at: string): string[] {
    const pair = `${flow} ${old.$ref} ${now.$ref}`;
    if (old.$ref && this.entered.has(pair)) return [];
    this.entered.add(pair);
    const [olds, news] = [choicesOf(old, this.oldDocument), choicesOf(now, this.newDocument)];
    const breaks = (flow === 'sent' ? olds : news).flatMap((choice) => {
      const alike = (flow === 'sent' ? news : olds).filter((other) =>
        [typeOf(choice), 'anything'].includes(typeOf(other)),
      );
      if (alike.length === 0) return `${at} ${flow === 'sent' ? 'no longer takes' : 'may now be'} ${typeOf(choice)}`;
      const tries = alike.map((other) =>
        flow === 'sent' ? this.choices(choice, other, flow, at) : this.choices(other, choice, flow, at),
      );
      return tries.toSorted((a, b) => a.length - b.length)[0]!;
    });
    this.entered.delete(pair);
    return breaks;
  }

  private choices(old: any, now: any, flow: Flow, at: string): string[] {
    const [oldRequired, required] = [old.required ?? [], now.required ?? []];
    const inner = (key: string) => (old[key] && now[key] ? this.schemas(old[key], now[key], flow, `${at}[]`) : []);
    return [
      ...missing(valuesOf(old) ?? [], valuesOf(now) ?? valuesOf(old) ?? []).map(
        (value) => `${at} has lost the value ${value}`,
      ),
      ...(flow === 'sent'
        ? [
            ...missing(required, oldRequired).map((name) => `${at}.${name} is now required`),
            ...(takesEveryWord(old, now) ? [] : narrowings(old, now, at)),
          ]
        : missing(oldRequired, required).map((name) => `${at}.${name} may now be absent`)),
      ...Object.entries(old.properties ?? {}).flatMap(([name, schema]) =>
        now.properties?.[name]
          ? this.schemas(schema, now.properties[name], flow, `${at}.${name}`)
          : `${at}.${name} is gone`,
      ),
      ...inner('items'),
      ...inner('additionalProperties'),
    ];
  }

  contents(old: any, now: any, flow: Flow, at: string): string[] {
    return Object.entries<any>(old?.content ?? {}).flatMap(([type, { schema }]) =>
      now?.content?.[type] ? this.schemas(schema, now.content[type].schema, flow, at) : `${at} as ${type} is gone`,
    );
  }

  operations(old: any, now: any, at: string): string[] {
    const asFields = (parameters: any[]) => ({
      type: 'object',
      required: parameters.filter(({ required }) => required).map(({ name }) => name),
      properties: Object.fromEntries(parameters.map(({ name, schema }) => [name, schema])),
    });
    return [
      ...(old.operationId === now.operationId ? [] : [`${at} has another operationId`]),
      ...(old.security && !now.security ? [`${at} now needs a token`] : []),
      ...this.schemas(asFields(old.parameters), asFields(now.parameters), 'sent', `${at} parameters`),
      ...this.contents(old.requestBody, now.requestBody, 'sent', `${at} body`),
      ...Object.entries(old.responses).flatMap(([status, response]) =>
        this.contents(response, now.responses[status], 'received', `${at} ${status}`),
      ),
    ];
  }
}

/** Its alternatives, each of one type, with references followed. */
function choicesOf(schema: any, document: any): any[] {
  if (schema === false) return [];
  if (schema.$ref) {
    const target = schema.$ref
      .split('/')
      .slice(1)
      .reduce((part: any, key: string) => part[key], document);
    return choicesOf(target, document);
  }
  const alternatives = schema.anyOf ?? schema.oneOf;
  if (alternatives) return alternatives.flatMap((each: any) => choicesOf(each, document));
  return Array.isArray(schema.type) ? schema.type.map((type: string) => ({ ...schema, type })) : [schema];
}

/** Whether the old one took just some words, each of which the new one takes. */
const takesEveryWord = (old: any, { minLength = 0, maxLength = Infinity, pattern = '', format }: any): boolean =>
  format === undefined &&
  valuesOf(old)?.every(
    (word) =>
      typeof word === 'string' && word.length >= minLength && word.length <= maxLength && RegExp(pattern).test(word),
  ) === true;

const narrowings = (old: any, now: any, at: string): string[] =>
  [
    ...FLOORS.filter((key) => now[key] > (old[key] ?? -Infinity)),
    ...CEILINGS.filter((key) => now[key] < (old[key] ?? Infinity)),
    ...['pattern', 'format'].filter((key) => now[key] !== undefined && now[key] !== old[key]),
    ...(valuesOf(now) && !valuesOf(old) ? ['enum'] : []),
  ].map((key) => `${at} has a stricter ${key}`);

export function apiBreaks(old: any, now: any): string[] {
  const comparison = new Comparison(old, now);
  return Object.entries<any>(old.paths).flatMap(([path, methods]) =>
    Object.entries(methods).flatMap(([method, operation]) => {
      const [at, current] = [`${method.toUpperCase()} ${path}`, now.paths[path]?.[method]];
      return current ? comparison.operations(operation, current, at) : `${at} is gone`;
    }),
  );
}

export function eventBreaks(old: any, now: any): string[] {
  const comparison = new Comparison(old, now);
  const envelopeOf = (schema: any) => ({ ...schema, oneOf: undefined });
  return [
    ...comparison.schemas(envelopeOf(old), envelopeOf(now), 'received', 'event'),
    ...old.oneOf.flatMap(({ title, properties }: any) => {
      const current = now.oneOf.find((each: any) => each.title === title);
      return current
        ? comparison.schemas(properties.data, current.properties.data, 'received', title)
        : `${title} is gone`;
    }),
  ];
}
