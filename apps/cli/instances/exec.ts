import { fstatSync } from 'node:fs';
import { type ExecRequest, type ExecView, MAX_STDIN_BYTES, routes } from '#libs/contract';
import { bytes } from '#libs/notation';
import { AdvisedFailure, type Session, verb } from '../core';
import { flag, option, readUpTo, rest } from '../core/input';
import * as read from '../core/input/values';
import { ref } from './selection';

const STDIN = 0;

/** Someone at a terminal has piped or redirected something in. */
function isInputIgnored(): boolean {
  if (!process.stderr.isTTY) return false;
  const input = fstatSync(STDIN);
  return input.isFIFO() || input.isFile();
}

async function runPlain(session: Session, given: string, body: ExecRequest): Promise<ExecView> {
  if (isInputIgnored()) session.remark('drover: the command gets no input. Pass -i to send it.');
  const result = await session.call(routes.exec, { ref: given, body });
  if (session.globals.json) session.terminal.printJson(result);
  else session.terminal.passThrough(result.stdout, result.stderr);
  return result;
}

async function runWithInput(session: Session, given: string, request: ExecRequest): Promise<ExecView> {
  const input = await readUpTo('-', MAX_STDIN_BYTES);
  if (!input)
    throw new AdvisedFailure(
      `The input is over ${bytes(MAX_STDIN_BYTES)}, so nothing was run.`,
      `Send it as a file, with \`drover instance push ${given} - PATH\`.`,
    );
  const body = Object.assign({ stdin: input.toString('base64'), encoding: 'base64' } as const, request);
  const result = await session.call(routes.exec, { ref: given, body });
  const [stdout, stderr] = [Buffer.from(result.stdout, 'base64'), Buffer.from(result.stderr, 'base64')];
  if (session.globals.json)
    session.terminal.printJson(Object.assign(result, { stdout: String(stdout), stderr: String(stderr) }));
  else session.terminal.passThrough(stdout, stderr);
  return result;
}

export const exec = verb({
  name: 'exec',
  details: "The guest needs the QEMU guest agent. drover exits with the command's status.",
  route: routes.exec,
  inputs: {
    ref,
    command: rest('<command...>', 'The program and its arguments, after --. No shell is used', read.parseText),
    // It is not the default, or a command in a `while read` loop would swallow the rest of the loop's input.
    stdin: flag('-i, --stdin', `Read stdin to its end, and give that to the command (up to ${bytes(MAX_STDIN_BYTES)})`),
    timeoutSeconds: option(
      '--timeout <seconds>',
      'Give up after this long, including the time to boot (default: 60)',
      (text) => Math.ceil(read.parseDuration('s')(text) / 1000),
    ),
  },
  examples: [
    'instance exec web-1 -- uname -a',
    "instance exec web-1 -- sh -c 'dmesg | tail'",
    'instance exec web-1 -i -- tee /etc/motd',
  ],
  async run(session, { ref: given, stdin, ...body }) {
    const result = await (stdin ? runWithInput : runPlain)(session, given, body);
    if (result.truncated) session.terminal.note('', 'drover: the output was too long, and has been cut.');
    // A status has eight bits, and a failure must not wrap round to success.
    session.status = result.exitCode >= 0 && result.exitCode <= 255 ? result.exitCode : 255;
  },
});
