import { ArrowDown, ArrowUp } from 'lucide-react';
import { memo, type ReactNode, useMemo, useState } from 'react';
import { TableVirtuoso } from 'react-virtuoso';

export type Column<Row> = Readonly<{
  title: string;
  cell: (row: Row) => ReactNode;
  /** With this, the table can be sorted by it. */
  order?: (row: Row) => string | number;
  /** Columns without one share what is left. */
  widthRem?: number;
  /** A `minor` one is left out on a narrow screen, `prose` wraps, and `figure` is set to the right. */
  kind?: 'minor' | 'prose' | 'minor prose' | 'figure' | 'minor figure' | 'controls';
}>;

type Props<Row> = Readonly<{
  label: string;
  rows: readonly Row[];
  columns: readonly (Column<Row> | false)[];
  keyOf: (row: Row) => string;
  /** What stands in its place if it has no rows. */
  children?: ReactNode;
}>;

type Sorting = Readonly<{ title: string; sign: 1 | -1 }>;

/** Beyond this, only the rows on screen are in the page. Up to it, the browser's own search finds them all. */
const MOST_WHOLE = 100;
const BEYOND_SCREEN_PX = 150;
/** Rows are added this much at a time, since each addition lays out and paints the whole table. */
const STEP_PX = 400;

function sorted<Row>(rows: readonly Row[], order: NonNullable<Column<Row>['order']>, sign: number): Row[] {
  const names = new Intl.Collator('en', { numeric: true });
  return rows
    .map((row) => ({ row, by: order(row) }))
    .sort(({ by: a }, { by: b }) => sign * (typeof a === 'number' ? a - Number(b) : names.compare(a, String(b))))
    .map(({ row }) => row);
}

type HeadProps<Row> = Readonly<{ column: Column<Row>; sorting?: Sorting; sort: (sorting: Sorting) => void }>;

function Head<Row>({ column: { title, order, widthRem, kind }, sorting, sort }: HeadProps<Row>): ReactNode {
  const sign = sorting?.title === title ? sorting.sign : undefined;
  const direction = sign && (sign > 0 ? 'ascending' : 'descending');
  return (
    <th scope="col" className={kind} style={{ width: widthRem && `${widthRem}rem` }} aria-sort={direction}>
      {order ? (
        <button onClick={() => sort({ title, sign: sign === 1 ? -1 : 1 })}>
          {title}
          {sign && (sign > 0 ? <ArrowUp /> : <ArrowDown />)}
        </button>
      ) : (
        <span className={kind === 'controls' ? 'unseen' : undefined}>{title}</span>
      )}
    </th>
  );
}

function RowCells<Row>({ row, columns }: Readonly<{ row: Row; columns: readonly Column<Row>[] }>): ReactNode {
  return columns.map(({ title, cell, kind }) => (
    <td key={title} className={kind}>
      {cell(row)}
    </td>
  ));
}

/** Scrolling asks for every row again. */
const Cells = memo(RowCells) as typeof RowCells;

export function Table<Row>({ label, rows: given, columns: offered, keyOf, children }: Props<Row>): ReactNode {
  const [sorting, setSorting] = useState<Sorting>();
  const columns = offered.filter((column) => column !== false);
  const order = columns.find(({ title }) => title === sorting?.title)?.order;
  const rows = useMemo(() => (order && sorting ? sorted(given, order, sorting.sign) : given), [given, order, sorting]);
  if (rows.length === 0) return children;

  const head = (
    <tr>
      {columns.map((column) => (
        <Head key={column.title} column={column} sorting={sorting} sort={setSorting} />
      ))}
    </tr>
  );
  const cellsOf = (row: Row): ReactNode => <Cells row={row} columns={columns} />;

  return (
    <div className="table card" role="group" aria-label={label}>
      {rows.length > MOST_WHOLE ? (
        <TableVirtuoso
          useWindowScroll
          data={rows}
          increaseViewportBy={BEYOND_SCREEN_PX}
          overscan={STEP_PX}
          computeItemKey={(_index, row) => keyOf(row)}
          fixedHeaderContent={() => head}
          itemContent={(_index, row) => cellsOf(row)}
        />
      ) : (
        <table>
          <thead>{head}</thead>
          <tbody>
            {rows.map((row) => (
              <tr key={keyOf(row)}>{cellsOf(row)}</tr>
            ))}
          </tbody>
        </table>
      )}
    </div>
  );
}

export const byId = ({ id }: Readonly<{ id: string }>): string => id;
