// The agent's end of native/tpm-relay.c, for one run.
import { renameSync, rmSync, symlinkSync } from 'node:fs';
import { resolve } from 'node:path';
import { text } from 'node:stream/consumers';
import { codeOf, Failure } from '#libs/runtime';
import { RUN_FILES, type RunFolder } from '../../../runs/run-folder';
import { connectInFolder } from '../../../system/sockets';

const STOPPED = 'its TPM has stopped, because its swtpm has ended. Restart the instance to get it back';

/** The errors of a socket on which nothing listens any more. */
const GONE = ['ECONNREFUSED', 'ECONNRESET'];

export class GuestTpm {
  /** Why the guest cannot use its TPM, as of the last `check`. */
  problem: string | undefined;
  private isChecking = false;

  constructor(
    private readonly folder: RunFolder,
    private readonly onChange: () => void,
  ) {}

  /** What the guest does to its TPM from now on is stored there. It is quick enough for a migration's switch-over. */
  pointAt(path: string): void {
    const link = this.folder.file('tpmPath');
    rmSync(`${link}.new`, { force: true });
    symlinkSync(resolve(path), `${link}.new`);
    renameSync(`${link}.new`, link);
  }

  /** Resolves once the state is where `pointAt` said. */
  async store(): Promise<void> {
    const problem = await this.ask();
    if (problem !== undefined) throw new Failure(problem);
  }

  /** It waits for nothing, as the relay is silent while its storage hangs. */
  check(): void {
    if (this.isChecking) return;
    this.isChecking = true;
    const note = (problem: string | undefined): void => {
      this.isChecking = false;
      if (problem === this.problem) return;
      this.problem = problem;
      this.onChange();
    };
    this.ask().then(note, () => note(this.problem));
  }

  private async ask(): Promise<string | undefined> {
    try {
      const answer = await text(connectInFolder(this.folder.path, RUN_FILES.tpmSocket).unref());
      if (answer === '') return STOPPED;
      return answer.trim() === '' ? undefined : `its TPM cannot store its state: ${answer.trim()}`;
    } catch (error) {
      if (GONE.includes(codeOf(error) ?? '')) return STOPPED;
      throw error;
    }
  }
}
