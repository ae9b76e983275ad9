import { type Document, parseDocument } from '#libs/document';
import { findUnstorable, flagIn, lookUp, numberIn } from '#libs/domain';
import { Failure } from '#libs/runtime';

export const QUOTE_IT = 'YAML does not read this as text; put it in quotes';

const isMap = (value: unknown): value is Readonly<Record<string, unknown>> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** A value in one of a charm's YAML files, which knows its place. */
export class Field {
  private constructor(
    private readonly document: Document,
    private readonly path: string,
    readonly value: unknown,
  ) {}

  static parse(bytes: Buffer, file: string): Field {
    const document = parseDocument(bytes, file, 'charm');
    const unstorable = findUnstorable(document.fields);
    if (unstorable) throw new Field(document, unstorable.join('.'), null).fault('has a NUL or half of a character');
    return new Field(document, '', document.fields);
  }

  /** Left out, or given with no value. */
  get isBlank(): boolean {
    return this.value === undefined || this.value === null;
  }

  get isMap(): boolean {
    return isMap(this.value);
  }

  /** For where no text can be meant, so that a number or a boolean may have quotes. */
  get unquoted(): unknown {
    const { value } = this;
    return typeof value === 'string' ? (numberIn(value) ?? flagIn(value) ?? value) : value;
  }

  fault(cause: string): Failure {
    return new Failure(`${this.document.placeOf(this.path)}: ${this.path.slice(0, 200)}: ${cause}`);
  }

  at(key: string): Field {
    return new Field(this.document, this.path === '' ? key : `${this.path}.${key}`, lookUp(this.map(), key));
  }

  entries(): (readonly [string, Field])[] {
    return Object.keys(this.map()).map((key) => [key, this.at(key)]);
  }

  /** A single value is a list of one. */
  items(): Field[] {
    if (!Array.isArray(this.value)) return this.isBlank ? [] : [this];
    return this.value.map((item, index) => new Field(this.document, `${this.path}[${index}]`, item));
  }

  text(): string {
    if (typeof this.value === 'string') return this.value;
    throw this.fault(this.isBlank ? 'is required' : QUOTE_IT);
  }

  /** False if it is left out. */
  flag(): boolean {
    const { unquoted: value = false } = this;
    if (typeof value === 'boolean') return value;
    throw this.fault('must be true or false');
  }

  /** The first choice is the default. */
  oneOf<T extends string>(choices: readonly [T, ...T[]]): T {
    const choice = this.value === undefined ? choices[0] : choices.find((each) => each === this.value);
    if (choice === undefined) throw this.fault(`must be one of ${choices.join(', ')}`);
    return choice;
  }

  private map(): Readonly<Record<string, unknown>> {
    if (isMap(this.value)) return this.value;
    if (this.isBlank) return {};
    throw this.fault('must hold fields, as in `name: value`');
  }
}
