import { createColors } from 'picocolors';
import type { Tone } from '#libs/notation';
import type { Env } from '../environment';
import { type Line, mapText, render, renderJson, renderOutput } from './text';

export type Stream = Readonly<{ write(text: string | Buffer): unknown; isTTY?: boolean; columns?: number }>;

const { green, yellow, red, dim, bold } = createColors(true);
const COLOURS = { good: green, busy: yellow, bad: red, faint: dim, strong: bold };

const SPINNER = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';
const FRAME_MS = 100;
const ERASE_LINE = '\r\x1b[K';
const CLEAR_SCREEN = '\x1b[H\x1b[J';

/** Results go to standard output. Progress, remarks and errors go to standard error. */
export class Terminal {
  /** Each remark passes through this. */
  reword = (text: string): string => text;
  private live: NodeJS.Timeout | undefined;
  private latest = { text: '', at: -Infinity };

  constructor(
    private readonly out: Stream,
    private readonly err: Stream,
    private readonly env: Env,
  ) {}

  print(lines: readonly Line[]): void {
    this.write(this.out, this.format(this.out, lines));
  }

  /** On a terminal they replace the screen. Elsewhere an empty line follows them. */
  redraw(lines: readonly Line[]): void {
    const text = this.format(this.out, lines);
    this.write(this.out, this.isInteractive(this.out) ? CLEAR_SCREEN + text : `${text}\n`);
  }

  printJson(body: unknown): void {
    this.write(this.out, `${renderJson(body)}\n`);
  }

  note(...lines: readonly Line[]): void {
    const reworded = lines.map((line) => mapText(line, this.reword));
    this.write(this.err, this.format(this.err, reworded));
  }

  /** A guest's own output. A file or a pipe gets it untouched, and a terminal as plain text. */
  passThrough(stdout: string | Buffer, stderr: string | Buffer = ''): void {
    this.write(this.out, this.out.isTTY ? renderOutput(String(stdout)) : stdout);
    this.write(this.err, this.err.isTTY ? renderOutput(String(stderr)) : stderr);
  }

  /** One live line on a terminal, until other output. Elsewhere a line for each change, at least `spacingMs` apart. */
  progress(line: Line, spacingMs = 0): void {
    const [text, at] = [render(line), performance.now()];
    if (this.isInteractive(this.err)) {
      this.latest = { text, at };
      this.live ??= setInterval(() => this.draw(performance.now() - at), FRAME_MS).unref();
    } else if (text !== this.latest.text && at - this.latest.at >= spacingMs) {
      this.latest = { text, at };
      this.note(line);
    }
  }

  private draw(elapsedMs: number): void {
    const frame = SPINNER.charAt(Math.floor(elapsedMs / FRAME_MS) % SPINNER.length);
    const line = `${frame} ${Math.floor(elapsedMs / 1000)}s ${this.latest.text}`;
    // A line that wraps cannot be erased.
    const room = (this.err.columns || 80) - 1;
    this.err.write(ERASE_LINE + (line.length > room ? `${line.slice(0, room - 1)}…` : line));
  }

  private write(stream: Stream, text: string | Buffer): void {
    if (this.live) this.err.write(ERASE_LINE);
    clearInterval(this.live);
    this.live = undefined;
    stream.write(text);
  }

  private format(stream: Stream, lines: readonly Line[]): string {
    const coloured = this.isInteractive(stream) && !this.env.NO_COLOR;
    const paint = (tone: Tone, text: string): string => (coloured ? COLOURS[tone](text) : text);
    return lines.map((line) => `${render(line, paint)}\n`).join('');
  }

  private isInteractive(stream: Stream): boolean {
    return stream.isTTY === true && this.env.TERM !== 'dumb';
  }
}
