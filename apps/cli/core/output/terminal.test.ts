import { toned } from '#libs/notation';
import { table } from './layout';
import { Terminal } from './terminal';

function open(isTTY: boolean, env = {}) {
  const seen = { out: '', err: '' };
  const stream = (name: 'out' | 'err') => ({ isTTY, columns: 20, write: (text: string) => (seen[name] += text) });
  return { seen, terminal: new Terminal(stream('out'), stream('err'), env) };
}

afterEach(() => jest.useRealTimers());

test.each([
  [true, {}, '\x1b[32mup\x1b[39m\n'],
  [true, { NO_COLOR: '1' }, 'up\n'],
  [true, { TERM: 'dumb' }, 'up\n'],
  [false, { CI: 'true' }, 'up\n'],
])('colour needs a terminal that wants it (%s, %j)', (isTTY, env, printed) => {
  const { seen, terminal } = open(isTTY, env);
  terminal.print([toned('good', 'up')]);
  expect(seen.out).toBe(printed);
});

test('control characters are spelled out, in text and in JSON', () => {
  const { seen, terminal } = open(false);
  const label = '\x1b[2J\n\x9b\u202e';
  terminal.note(toned('bad', label));
  terminal.printJson({ label });
  expect(seen.err).toBe('\\u001b[2J\\n\\u009b\\u202e\n');
  expect(seen.out).toMatch(/^[ -~\n]+$/);
  expect(JSON.parse(seen.out)).toEqual({ label });
});

test("a guest's output reaches a terminal as plain text, and a pipe as it is", () => {
  const output = '\x1b[2J\x1b[1mboot\x1b[6n\tok\r\n\x1b]0;title\x07a\u202eb\u200f\rc\n';
  const [screen, pipe] = [open(true), open(false)];
  for (const { terminal } of [screen, pipe]) terminal.passThrough(output, output);
  const plain = 'boot\tok\na\\u202eb\\u200f\\rc\n';
  expect(screen.seen).toEqual({ out: plain, err: plain });
  expect(pipe.seen).toEqual({ out: output, err: output });
});

test('a table lines up, marks a gap, and leaves out an empty column', () => {
  const { seen, terminal } = open(false);
  const view = table<string[]>({ NAME: (row) => row[0], HOST: (row) => row[1], WHY: () => null, N: () => 0 });
  terminal.print(view([['a\t'], ['longer', 'h1']]));
  expect(seen.out).toBe('NAME    HOST  N\na\\t     -     0\nlonger  h1    0\n');
});

test('progress into a file is a line for each change', () => {
  const { seen, terminal } = open(false);
  for (const state of ['pending', 'pending', 'starting']) terminal.progress(state);
  expect(seen).toEqual({ out: '', err: 'pending\nstarting\n' });
});

test('progress on a terminal fits one line, and is erased by the result', () => {
  jest.useFakeTimers();
  const { seen, terminal } = open(true);
  terminal.progress('web-1 is starting on local-1');
  jest.advanceTimersByTime(100);
  terminal.print(['done']);
  jest.advanceTimersByTime(1000);
  expect(seen).toEqual({ out: 'done\n', err: '\r\x1b[K⠙ 0s web-1 is star…\r\x1b[K' });
});
