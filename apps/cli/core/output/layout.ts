import { toned } from '#libs/notation';
import { type Line, render, spansOf } from './text';

/** Nothing, null and the empty string all mean that there is no value. */
export type Cell = Line | number | null | undefined;

/** By heading. Widths count characters, so free text, which may hold wide ones, goes last. */
export type Columns<Item> = Readonly<Record<string, (item: Item) => Cell>>;

const GAP = 2;

function lineOf(cell: Cell): Line | undefined {
  if (cell === null || cell === undefined || cell === '') return undefined;
  return typeof cell === 'number' ? String(cell) : cell;
}

export function align(rows: readonly (readonly Line[])[]): Line[] {
  const widths: number[] = [];
  for (const row of rows) row.forEach((cell, at) => (widths[at] = Math.max(widths[at] ?? 0, render(cell).length)));
  const padding = (cell: Line, at: number): string => ' '.repeat((widths[at] ?? 0) + GAP - render(cell).length);
  return rows.map((row) => row.flatMap((cell, at) => [...spansOf(cell), at < row.length - 1 ? padding(cell, at) : '']));
}

/** A column with no value in any row is left out. */
export const table =
  <Item>(columns: Columns<Item>) =>
  (items: readonly Item[]): Line[] => {
    const filled = Object.entries(columns)
      .map(([heading, cellOf]) => ({ heading, cells: items.map((item) => lineOf(cellOf(item))) }))
      .filter(({ cells }) => cells.some((cell) => cell !== undefined));
    const rows = items.map((_item, row) => filled.map(({ cells }) => cells[row] ?? toned('faint', '-')));
    return align([filled.map(({ heading }) => toned('strong', heading)), ...rows]);
  };

/** A value of a sheet that has a line for each of its parts. */
type Stack = Readonly<{ lines: readonly Line[] }>;

function linesOf(value: Cell | Stack): readonly Line[] {
  if (typeof value === 'object' && value !== null && 'lines' in value) return value.lines;
  const line = lineOf(value);
  return line === undefined ? [] : [line];
}

/** A name and a value on each line. Those with no value are left out. */
export const sheet = (fields: Readonly<Record<string, Cell | Stack>>): Line[] =>
  align(
    Object.entries(fields).flatMap(([name, value]) =>
      linesOf(value).map((line, at) => [at === 0 ? toned('strong', name) : '', line]),
    ),
  );
