// Holds a unit's hooks, and runs the operator's lines in their place. The session lapses unless it is renewed, so
// even a client that is killed holds nothing for long.
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { type ExecView, routes, unitActionRoute, unitActions, type UnitView } from '#libs/contract';
import { catchingSignals, POLL_PAUSE_MS, type Session, verb } from '../core';
import { rest } from '../core/input';
import { parseRef } from '../core/input/values';
import { targetOf, unit as target } from './selection';

const route = unitActionRoute('debug-hooks', unitActions['debug-hooks']);

const TOOL = '/var/lib/drover/debug-hook';
/** The tool reaches a guest with its earliest hook, a moment after that shows as held. */
const ONCE_INSTALLED = 'n=0; while [ ! -x "$0" ] && [ $((n += 1)) -le 60 ]; do sleep 1; done; exec "$0" "$@"';
const RENEWAL_MS = 10_000;
const LINE_TIMEOUT_SECONDS = 600;

/** The tool's arguments for a line. */
function wordsFor(line: string): string[] {
  const [isExit, status = '0'] = /^exit(?:\s+(\d+))?$/.exec(line.trim()) ?? [];
  if (isExit) return ['exit', status];
  return line.trim() === 'continue' ? ['continue'] : ['run', line];
}

class Shell {
  /** The id of the held hook that the operator has been told of. */
  private announced: string | undefined;

  constructor(
    private readonly session: Session,
    private readonly unit: UnitView,
    private readonly signal: AbortSignal,
  ) {}

  /** Until the input ends. A line waits for a hook, so a script can be piped in. */
  async converse(lines: AsyncIterator<string>): Promise<void> {
    for (;;) {
      const typed = await this.announcingUntil(lines.next());
      if (typed.done) return;
      if (typed.value.trim() === '') this.prompt();
      else await this.perform(typed.value);
    }
  }

  private async announcingUntil<T>(awaited: Promise<T>): Promise<T> {
    for (;;) {
      await this.look();
      const result = await Promise.race([awaited, this.pause()]);
      if (result) return result;
    }
  }

  private async perform(line: string): Promise<void> {
    let now = await this.look();
    for (; !now.hook?.held; now = await this.look()) await this.pause();
    const { id } = now.hook;
    const words = wordsFor(line);
    const { stdout, stderr, exitCode } = await this.exec(now, [id, ...words]);
    this.session.terminal.passThrough(stdout, stderr);
    if (exitCode !== 0) this.session.terminal.note(`(exit status ${exitCode})`);
    if (words[0] === 'run' || exitCode !== 0) {
      this.prompt();
      return;
    }
    // Were the session to end before the hook's result is in, the hook would count as abandoned.
    while ((await this.look()).hook?.id === id) await this.pause();
  }

  private async look(): Promise<UnitView> {
    const now = await this.session.call(routes.getUnit, { ...targetOf(this.unit), signal: this.signal });
    const held = now.hook?.held ? now.hook : undefined;
    if (held?.id === this.announced) return now;
    const { terminal } = this.session;
    if (this.announced)
      terminal.note(now.state === 'error' ? `${now.name}: ${now.reason ?? ''}` : 'The hook has ended.');
    this.announced = held?.id;
    if (!held) return now;
    terminal.note(
      `${held.name} is held. Type lines of shell; \`continue\` runs the charm's hook, and \`exit [STATUS]\` ends it.`,
      `For a full shell, run \`${TOOL} ${held.id}\` in ${now.instance ?? 'the guest'}.`,
    );
    this.prompt();
    return now;
  }

  private exec({ instance }: UnitView, words: readonly string[]): Promise<ExecView> {
    const body = { command: ['sh', '-c', ONCE_INSTALLED, TOOL, ...words], timeoutSeconds: LINE_TIMEOUT_SECONDS };
    return this.session.call(routes.exec, { ref: instance ?? '', body, signal: this.signal });
  }

  private prompt(): void {
    if (this.announced && process.stdin.isTTY) this.session.terminal.passThrough('', `${this.unit.name}# `);
  }

  private pause(): Promise<undefined> {
    return sleep(POLL_PAUSE_MS, undefined, { signal: this.signal });
  }
}

async function keepRenewing(session: Session, unit: UnitView, signal: AbortSignal): Promise<never> {
  for (;;) {
    await sleep(RENEWAL_MS, undefined, { signal });
    await session.call(route, { ...targetOf(unit), body: { session: unit.debug?.session }, signal });
  }
}

async function debug(session: Session, unit: UnitView, ending: AbortController): Promise<void> {
  const { signal } = ending;
  const input = createInterface({ input: process.stdin, terminal: false });
  const lines = input[Symbol.asyncIterator]();
  try {
    await Promise.race([new Shell(session, unit, signal).converse(lines), keepRenewing(session, unit, signal)]);
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    ending.abort();
    input.close();
  }
}

export const debugHooks = verb({
  name: 'debug-hooks',
  route,
  inputs: { target, hooks: rest('[hook...]', 'Hooks to stop at (default: all)', parseRef) },
  examples: ['unit debug-hooks blog/0', 'unit debug-hooks blog/0 config-changed db-relation-changed'],
  async run(session, { target: given, hooks }) {
    const ending = new AbortController();
    const stop = (): void => ending.abort();
    await catchingSignals(stop, async () => {
      const unit = await session.call(route, { ...given, body: hooks.length > 0 ? { hooks } : {} });
      session.terminal.note(`Waiting for a hook of ${unit.name}. Ctrl-C or Ctrl-D ends the session.`);
      const end = (): Promise<UnitView> =>
        session.call(route, { ...given, body: { session: unit.debug?.session, end: true } });
      await debug(session, unit, ending).finally(end);
    });
  },
});
