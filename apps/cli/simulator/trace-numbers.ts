// Whole numbers as spreadsheets write them. "1,024" and "1.024" are a thousand in one country and about one in the next,
// so what a point or a comma means is settled once for the whole file.

/** What stands before a fraction. The other one stands between thousands. */
export type DecimalMark = '.' | ',';

const NAMES = { '.': 'point', ',': 'comma' } as const;

const otherThan = (mark: DecimalMark): DecimalMark => (mark === '.' ? ',' : '.');

/** The last is a no-break space of a file that is not in UTF-8. */
const SPACES = "\\s'\u2019\uFFFD";

const patternFor = (mark: DecimalMark): RegExp =>
  new RegExp(
    `^(\\d{1,12}|[1-9]\\d{0,2}(?:[${otherThan(mark)}${SPACES}]\\d{2,3}){0,3}[${otherThan(mark)}${SPACES}]\\d{3})(?:[${mark}](\\d+))?$`,
  );

const PATTERNS = { '.': patternFor('.'), ',': patternFor(',') } as const;

const MARKS = ['.', ','] as const;

const marksThatFit = (cell: string): DecimalMark[] => MARKS.filter((mark) => PATTERNS[mark].test(cell));

/** A spreadsheet puts commas between cells where the decimal mark is a point, and semicolons where it is a comma. */
const USUAL_MARKS: Readonly<Record<string, DecimalMark>> = { ',': '.', ';': ',' };

export class TraceNumbers {
  /** The mark that some cell leaves no doubt of, as "1,048,576" or "512.0" do. */
  private readonly proven: DecimalMark | undefined;
  private readonly usual: DecimalMark | undefined;

  constructor(cells: Iterable<string>, delimiter: string) {
    this.usual = USUAL_MARKS[delimiter];
    for (const cell of cells) {
      const marks = /[.,]/.test(cell) ? marksThatFit(cell) : [];
      if (marks.length !== 1) continue;
      this.proven = marks[0];
      break;
    }
  }

  /** Gives NaN for what is no whole number. */
  read(cell: string): number {
    const [, whole, fraction = '0'] = PATTERNS[this.proven ?? this.usual ?? '.'].exec(cell) ?? [];
    return whole === undefined || Number(fraction) > 0 || this.doubtOf(cell) ? NaN : Number(whole.replace(/\D/g, ''));
  }

  /** Why the cell could be either of two numbers, if that is so. */
  doubtOf(cell: string): string | undefined {
    const mark = MARKS.find((each) => cell.includes(each));
    if (!mark || this.proven || this.usual === otherThan(mark) || marksThatFit(cell).length < 2) return undefined;
    const either = `is ${cell.replace(mark, '')} if the ${NAMES[mark]} separates thousands, and ${Number(cell.replace(mark, '.'))} if it is a decimal mark`;
    return `"${cell}" ${either}, and no other cell shows which. Save the file without thousands separators or decimals`;
  }
}
