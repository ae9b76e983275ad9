// The TypeScript end of native/rule-holder.c, which owns the nftables tables of one run.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Socket } from 'node:net';
import { text } from 'node:stream/consumers';
import { ensureHelper } from '#libs/jail';
import { codeOf, Failure, lastWords } from '#libs/runtime';
import { connectInFolder } from '../../system/sockets';

const SOCKET = 'rules.sock';
const ANSWER_TIMEOUT_MS = 30_000;

const refusal = (complaint: string): Failure => new Failure(`nft failed: ${lastWords(complaint)}`);

export class RuleHolder {
  /** Settles when the connection ends. Unless this side ended it, the tables have gone. */
  readonly closed: Promise<unknown>;

  private constructor(private readonly socket: Socket) {
    this.closed = new Promise((resolve) => socket.once('close', resolve));
    socket.setEncoding('utf8').resume().unref();
    socket.on('error', () => undefined);
    socket.on('timeout', () => socket.destroy());
  }

  /** The one that lives in a run's folder, if any does. */
  static async find(folder: string): Promise<RuleHolder | undefined> {
    try {
      const socket = connectInFolder(folder, SOCKET);
      await once(socket, 'connect');
      return new RuleHolder(socket);
    } catch (error) {
      if (codeOf(error) === 'ENOENT' || codeOf(error) === 'ECONNREFUSED') return undefined;
      throw error;
    }
  }

  /** It holds what `script` makes for as long as any of the taps exists. */
  static async start(folder: string, taps: readonly string[], script: string): Promise<RuleHolder> {
    const child = spawn(await ensureHelper('rule-holder'), taps, {
      cwd: folder,
      detached: true,
      env: {},
      stdio: ['pipe', 'ignore', 'pipe'],
    });
    await once(child, 'spawn');
    child.unref();
    child.stdin.on('error', () => undefined).end(`${script}\0`);
    const complaint = await text(child.stderr);
    const holder = await RuleHolder.find(folder);
    if (!holder) throw refusal(complaint || 'the process that holds its rules ended');
    return holder;
  }

  /** Applies all of the script or none. One call has to end before the next begins. */
  async apply(script: string): Promise<void> {
    let answer = '';
    const answered = new Promise<void>((resolve) => {
      this.socket.on('data', (part: string) => (answer += part).endsWith('\0') && resolve());
    });
    await this.send(script, answered);
    if (!answer.endsWith('\0')) throw refusal('the process that holds its rules did not answer');
    if (answer !== '\0') throw refusal(answer.slice(0, -1));
  }

  /** For when the taps are gone. Any message makes it notice that, and end. */
  dismiss(): Promise<void> {
    return this.send('', this.closed);
  }

  /** The rules stay. */
  disconnect(): void {
    this.socket.destroy();
  }

  private async send(script: string, done: Promise<unknown>): Promise<void> {
    this.socket.ref().setTimeout(ANSWER_TIMEOUT_MS).write(`${script}\0`);
    await Promise.race([done, this.closed]);
    this.socket.unref().setTimeout(0).removeAllListeners('data');
  }
}
