// Starts processes that outlive the agent, and knows them again later. A pid alone will not do: it may since have gone
// to another process, in this boot of the host or the next.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { type FileHandle, open } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { codeOf, machineTime } from '#libs/runtime';

export const processIdSchema = z.object({ pid: z.int().positive(), startTicks: z.string(), hostBoot: z.string() });

export type ProcessId = z.infer<typeof processIdSchema>;

type ProcessStat = Readonly<{ startTicks: string; ended: boolean }>;

/** Reads `/proc/PID/stat`, whose second field is a name that may hold spaces and brackets. */
export function parseStat(text: string): ProcessStat {
  const fields = text.slice(text.lastIndexOf(')') + 2).split(' ');
  const field = (number: number): string => fields[number - 3] ?? '';
  // The first thread turns zombie while the others may still be writing, and holding the lock on a disk.
  return { startTicks: field(22), ended: /^[ZX]$/.test(field(3)) && Number(field(20)) <= 1 };
}

function statOf(pid: number): ProcessStat | undefined {
  try {
    return parseStat(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch (error) {
    if (codeOf(error) === 'ENOENT' || codeOf(error) === 'ESRCH') return undefined;
    throw error;
  }
}

export const identify = (pid: number): ProcessId => ({
  pid,
  startTicks: statOf(pid)?.startTicks ?? '',
  hostBoot: machineTime().boot,
});

export const isFromEarlierBoot = (id: ProcessId): boolean => id.hostBoot !== machineTime().boot;

/** Throws when it cannot tell, since a guest must never count as ended on a guess. */
export function isAlive(id: ProcessId): boolean {
  if (isFromEarlierBoot(id)) return false;
  const stat = statOf(id.pid);
  return stat?.startTicks === id.startTicks && !stat.ended;
}

/** Waits for a process to end, and says whether it did. */
export async function hasEndedWithin(ms: number, id: ProcessId): Promise<boolean> {
  const deadline = performance.now() + ms;
  while (isAlive(id) && performance.now() < deadline) await sleep(10);
  return !isAlive(id);
}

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

export function sendSignal(id: ProcessId, signal: NodeJS.Signals): void {
  if (isAlive(id)) process.kill(id.pid, signal);
}

/** The program finds the file `input` open, as the descriptor `INPUT_DESCRIPTOR`. */
export type Command = Readonly<{ program: string; args: readonly string[]; input?: string }>;

export const INPUT_DESCRIPTOR = 3;

/** `cat` is left to init, so the program, which keeps the shell's pid, has no child to wait for. */
const PIPE_INPUT = `mkfifo -m 600 input.pipe && (cat <&${INPUT_DESCRIPTOR} >input.pipe &) && exec "$@" ${INPUT_DESCRIPTOR}<input.pipe`;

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
