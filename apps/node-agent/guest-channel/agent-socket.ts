import { Failure } from '#libs/runtime';
import { RUN_FILES } from '../runs/run-folder';
import { JsonSocket } from '../system/json-socket';
import { RequestWindow } from './request-window';

/** More than a request's command and id take. */
const ENVELOPE_BYTES = 128;
const RESET_TIMEOUT_MS = 60_000;

/** The one connection that QEMU serves to a guest's agent. It is made again whenever it has broken. */
export class AgentSocket {
  /** Once it is set, every call fails with it. */
  closedBecause: string | undefined;
  private socket: JsonSocket | undefined;
  private readonly window = new RequestWindow();

  constructor(private readonly folder: string) {}

  get isOpen(): boolean {
    return this.socket?.isOpen ?? false;
  }

  /** With `afresh`, the agent first drops any request that it has only half received. */
  async call(command: string, args: object, timeoutMs: number, afresh = false): Promise<unknown> {
    this.assertOpen();
    const bytes = Buffer.byteLength(JSON.stringify(args)) + ENVELOPE_BYTES;
    return this.window.run(bytes, timeoutMs, (leftMs) => {
      this.assertOpen();
      if (!this.socket?.isOpen) this.socket = new JsonSocket(this.folder, RUN_FILES.guestAgent);
      if (afresh) this.socket.reset();
      return this.socket.call(command, args, leftMs);
    });
  }

  /** Has the agent drop any request that it has only half received. */
  reset(): void {
    const send = (): Promise<void> => Promise.resolve(this.isOpen ? this.socket?.reset() : undefined);
    this.window.run(1, RESET_TIMEOUT_MS, send).catch(() => undefined);
  }

  close(reason: string): void {
    this.closedBecause ??= reason;
    this.socket?.close();
  }

  assertOpen(): void {
    if (this.closedBecause !== undefined) throw new Failure(this.closedBecause);
  }
}
