// Processes append to these files for as long as they run, and what a guest does can make them write without end.
import { logFailure, type Logger } from '#libs/runtime';
import { WatchdogFolder } from '../../fencing';
import type { ConsoleLogs } from '../../guest-channel';
import type { RunFolder } from '../../runs/run-folder';
import { consoleLogIn, folderOfPool, readKnownPools } from '../../storage';
import { declareShared } from '../../system/files';

export type HostFolders = Readonly<{ dir: string; sharedDir?: string | undefined }>;

export const TRIM_INTERVAL_MS = 5000;

export class LogTrimmer {
  private readonly busy = new Set<string>();

  constructor(
    private readonly folders: HostFolders,
    private readonly logs: ConsoleLogs,
    private readonly logger: Logger,
  ) {}

  /** Trims the logs of a host and its live runs. It waits only for those in the host's own folder, since another may hang. */
  async trim(runs: readonly RunFolder[]): Promise<void> {
    const { dir } = this.folders;
    const { orders } = await readKnownPools(dir);
    const own = [...runs.map((run) => run.file('output')), new WatchdogFolder(dir).log];
    for (const { boot, spec } of runs.map(({ record }) => record)) {
      const [root] = spec.disks;
      const folder = root && folderOfPool(root.storage, this.folders, orders);
      if (!boot || !root || folder === undefined) continue;
      if (folder === dir) own.push(consoleLogIn(dir, root.id));
      else this.begin(folder, consoleLogIn(folder, root.id));
    }
    await Promise.all(own.map((log) => this.logs.trim(log)));
  }

  private begin(folder: string, log: string): void {
    if (this.busy.has(log)) return;
    this.busy.add(log);
    declareShared(folder);
    void this.logs
      .trim(log)
      .catch(logFailure(this.logger, 'cannot trim a console log'))
      .then(() => this.busy.delete(log));
  }
}
