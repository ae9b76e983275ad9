// A terminal does more than show. It answers questions, such as where its cursor is, and can be told to report the mouse
// and the focus. All of that reaches the guest as if it had been typed. Text here has one character for each byte.
/* eslint-disable no-control-regex -- control characters are what these patterns are about */

/** Whatever a terminal could act on, in the order tried: strings, CSI, other escapes, then strays, ENQ and C1 in UTF-8. */
const CODE =
  /\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b\[[0-?]*[ -/]*[@-~]|\x1b[ -/]*[0-~]|[\x05\x1b]|\xc2(?![\xa0-\xbf])[\x80-\x9f]?/g;

const COLOUR = /^\x1b\[[\d;:]*m$/;

/** Moving, erasing, scrolling, tabs, character sets, the keypad and the cursor's shape. */
const DRAWING = /^\x1b(?:\[[\d;]*[@A-MPSXZ`abdefgrsu]|\[\d*T|\[\d? q|\[4[hl]|[78=>DEHMc]|[()][0AB])$/;

/** The cursor keys, origin, wrapping, the cursor, the second screen and bracketed paste. None of them sends anything. */
const QUIET_MODES = /^\x1b\[\?(?:(?:1|6|7|12|25|47|104[789]|2004)(?:;|(?=[hl])))+[hl]$/;

/**
 * Old output as it looked, with nothing that could make a terminal send. It lists what stays, since each terminal has
 * questions of its own. What goes leaves no escape for the rest to join.
 */
export const drawingOnly = (bytes: string): string =>
  bytes.replace(CODE, (code) => ([COLOUR, DRAWING, QUIET_MODES].some((kept) => kept.test(code)) ? code : ''));

/** Positions, status, attributes, window sizes, modes, the keyboard's flags, focus, the mouse, and answers in strings. */
const REPORT =
  /\x1b\[(?:[?>=]?[\d;]*(?:[Rnctx]|\$y)|\?\d+u|[IO]|<[\d;]+[Mm]|M[^]{3})|\x1b[\]P_][^\x07\x1b]*(?:\x07|\x1b\\)/g;

/** Whether input is all the terminal's own, with no key in it. */
export const isReport = (bytes: string): boolean => bytes !== '' && bytes.replace(REPORT, '') === '';
