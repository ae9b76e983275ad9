// A trace of VM arrivals, in CSV as a program or a spreadsheet saves it.
import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { parse } from 'csv-parse/sync';
import { encodingOf } from '#libs/document';
import { codeOf, Failure, messageOf } from '#libs/runtime';
import type { Arrival } from '#libs/simulator';
import { TraceNumbers } from './trace-numbers';

const COLUMNS = ['vcpus', 'memory_mib', 'start_s', 'end_s'] as const;
const MAX_BYTES = 256 * 2 ** 20;

type Column = (typeof COLUMNS)[number];

/** A cell may repeat its column's unit. Any other unit stays, and is refused. */
const UNITS: Readonly<Record<Column, RegExp>> = {
  vcpus: /\s*[([]?(v?cpus?|cores?)[)\]]?$/i,
  memory_mib: /\s*[([]?mib[)\]]?$/i,
  start_s: /\s*[([]?s(ec(ond)?s?)?[)\]]?$/i,
  end_s: /\s*[([]?s(ec(ond)?s?)?[)\]]?$/i,
};

type Row = Readonly<{ record: readonly string[]; info: Readonly<{ lines: number }> }>;

const nameOf = (heading: string): string => heading.toLowerCase().replace(/[\s-]+/g, '_');

const isHeader = (cells: readonly string[]): boolean => COLUMNS.every((column) => cells.map(nameOf).includes(column));

/** Titles and notes may stand above the header, and its line shows what separates the cells. */
function findHeader(text: string): Readonly<{ line: number; delimiter: string }> {
  for (const [index, line] of text.split(/\r\n|\r|\n/, 50).entries()) {
    const delimiter = [',', ';', '\t'].find((each) =>
      isHeader(line.split(each).map((cell) => cell.replaceAll('"', '').trim())),
    );
    if (delimiter !== undefined) return { line: index + 1, delimiter };
  }
  throw new Error(`it has no header with the columns ${COLUMNS.join(', ')}`);
}

const cellOf = (names: readonly string[], { record }: Row, column: Column): string =>
  (record[names.indexOf(column)] ?? '').replace(UNITS[column], '');

function* cellsOf(names: readonly string[], rows: readonly Row[]): Generator<string> {
  for (const row of rows) for (const column of COLUMNS) yield cellOf(names, row, column);
}

function arrivalOf(names: readonly string[], numbers: TraceNumbers, row: Row): Arrival & Readonly<{ vm: number }> {
  const { record, info } = row;
  const fault = (text: string): Error => new Error(`line ${info.lines}: ${text}`);
  if (record.slice(names.length).some((cell) => cell !== '')) throw fault('it has more cells than the header');
  const whole = (column: Column, least: number): number => {
    const cell = cellOf(names, row, column);
    const value = numbers.read(cell);
    if (value >= least) return value;
    const given = (record[names.indexOf(column)] ?? '').slice(0, 40);
    throw fault(`${column} ${numbers.doubtOf(cell) ?? `must be a whole number from ${least}, not "${given}"`}`);
  };
  const startSeconds = whole('start_s', 0);
  const size = { cores: whole('vcpus', 1), memoryMiB: whole('memory_mib', 1) };
  const vm = numbers.read(record[names.indexOf('vm')] ?? '');
  return { ...size, startSeconds, endSeconds: whole('end_s', startSeconds + 1), vm };
}

/** In order of the column `vm` if it numbers them all, and otherwise in the order of the file. */
export function parseTrace(bytes: Buffer): Arrival[] {
  const text = new TextDecoder(encodingOf(bytes)).decode(bytes).replace(/\r\n?/g, '\n');
  const { line, delimiter } = findHeader(text);
  const options = { delimiter, from_line: line, trim: true, relax_column_count: true, relax_quotes: true, info: true };
  const [header, ...rows] = (parse(text, options) as unknown as Row[]).filter(({ record }) =>
    record.some((cell) => cell !== ''),
  );
  const names = header?.record.map(nameOf) ?? [];
  const repeated = COLUMNS.find((column) => names.indexOf(column) !== names.lastIndexOf(column));
  if (repeated) throw new Error(`line ${line}: the column ${repeated} is there twice`);
  // A row of units may stand under the header.
  if (rows.length > 1 && [...cellsOf(names, rows.slice(0, 1))].every((cell) => /^-?$/.test(cell))) rows.shift();
  if (rows.length === 0) throw new Error('it has no rows');
  const numbers = new TraceNumbers(cellsOf(names, rows), delimiter);
  const arrivals = rows.map((row) => arrivalOf(names, numbers, row));
  if (arrivals.every(({ vm }) => vm >= 0)) arrivals.sort((a, b) => a.vm - b.vm);
  return arrivals.map(({ vm, ...arrival }) => arrival);
}

export async function readTrace(path: string): Promise<Arrival[]> {
  try {
    const bytes = await buffer(createReadStream(path, { end: MAX_BYTES }));
    if (bytes.length > MAX_BYTES) throw new Error('it is over 256 MiB');
    return parseTrace(bytes);
  } catch (error) {
    const cause = codeOf(error) === 'ENOENT' ? 'there is no such file' : messageOf(error);
    throw new Failure(`Cannot read ${path}: ${cause}`);
  }
}
