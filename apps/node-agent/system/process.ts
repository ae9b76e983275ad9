// Starts processes that outlive the agent, with ids by which a later agent knows them again.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { type FileHandle, open } from 'node:fs/promises';
import { z } from 'zod';
import type { Command } from '#libs/jail';
import { identify, type ProcessId } from '#libs/runtime';

export const processIdSchema = z.object({ pid: z.int().positive(), startTicks: z.string(), hostBoot: z.string() });

/**
 * What a process has read or written, whichever is more. It counts whole MiB, since even one that is stuck passes a few
 * bytes between its threads.
 */
export function bytesMovedBy(pid: number | undefined): number {
  try {
    const counts = readFileSync(`/proc/${String(pid)}/io`, 'utf8').matchAll(/^[rw]char: (\d+)$/gm);
    const bytes = Math.max(...[...counts].map(([, count]) => Number(count)));
    return bytes - (bytes % 2 ** 20);
  } catch {
    // It has ended, or has yet to begin.
    return 0;
  }
}

/** Where a program finds the `input` of its command. */
export const INPUT_DESCRIPTOR = 3;

export const INPUT_PIPE = 'input.pipe';

/** `cat` is left to init, so the program, which keeps the shell's pid, has no child to wait for. */
const PIPE_INPUT = `mkfifo -m 600 ${INPUT_PIPE} && (cat <&${INPUT_DESCRIPTOR} >${INPUT_PIPE} &) && exec "$@" ${INPUT_DESCRIPTOR}<${INPUT_PIPE}`;

/**
 * The program gets the file through a pipe, as QEMU 11 takes no plain file for saved memory. A process of its own fills
 * the pipe, so a resume does not depend on the agent.
 */
export const withInputFile = (input: string, { program, args }: Command): Command => ({
  program: '/bin/sh',
  args: ['-c', PIPE_INPUT, 'sh', program, ...args],
  input,
});

export type HeldProcess = Readonly<{
  id: ProcessId;
  /** Gives the signal that killed it, if one did. Only a parent can learn that. */
  ended?: Promise<NodeJS.Signals | null>;
  /** Its parent, if that is a watchdog. */
  watchdog?: ProcessId;
  release(): void;
  cancel(): void;
}>;

export type Spawn = (command: Command, cwd: string, outputFile: string) => Promise<HeldProcess>;

const WAIT_FOR_RELEASE = 'read -r go && exec "$@" </dev/null';

/**
 * Makes the process, in a session of its own, but holds it in a shell until it is released. So its id can be put on
 * record before the program exists. If the agent dies first, the pipe closes and the shell exits.
 */
export async function spawnHeld(command: Command, cwd: string, outputFile: string): Promise<HeldProcess> {
  const { program, args, input } = command;
  const output = openSync(outputFile, 'a', 0o600);
  let inputFile: FileHandle | undefined;
  try {
    if (input !== undefined) inputFile = await open(input);
    const child = spawn('/bin/sh', ['-c', WAIT_FOR_RELEASE, 'sh', program, ...args], {
      cwd,
      detached: true,
      // The agent's environment may hold credentials.
      env: {},
      stdio: ['pipe', output, output, inputFile?.fd ?? 'ignore'],
    });
    const ended = new Promise<NodeJS.Signals | null>((resolve) => child.on('exit', (_, signal) => resolve(signal)));
    await once(child, 'spawn');
    child.unref();
    const { pid = 0, stdin } = child;
    // It fails only if the shell has died, which `ended` tells.
    stdin?.on('error', () => undefined);
    return {
      id: identify(pid),
      ended,
      release: () => stdin?.end('\n'),
      cancel: () => stdin?.end(),
    };
  } finally {
    closeSync(output);
    await inputFile?.close();
  }
}
