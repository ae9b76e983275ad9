import type { Run } from '#libs/control';
import { Failure } from '#libs/runtime';
import type { Driver, ExecResult, StatusListener } from './driver';

/** Boots nothing, and obeys at once. It exists to test and plan at scale. */
export class SimDriver implements Driver {
  readonly name = 'sim';
  readonly accelerator = 'simulated';
  private listener: StatusListener = () => undefined;

  open(listener: StatusListener): Promise<[]> {
    this.listener = listener;
    return Promise.resolve([]);
  }

  close(): Promise<void> {
    return Promise.resolve();
  }

  start({ run }: Run): void {
    this.listener(run, { state: 'running', forwards: [] });
  }

  shutdown(run: string): void {
    this.listener(run, { state: 'exited' });
  }

  kill(run: string): void {
    this.listener(run, { state: 'exited' });
  }

  forget(): Promise<void> {
    return Promise.resolve();
  }

  purge(): Promise<void> {
    return Promise.resolve();
  }

  exec(): Promise<ExecResult> {
    return Promise.reject(new Failure('the instance is simulated, and has no guest to run anything in'));
  }

  consoleLog(): Promise<Buffer> {
    return Promise.resolve(Buffer.alloc(0));
  }
}
