// Processes append to these files for as long as they run, and what a guest does can make them write without end.
import type { Storage } from '#libs/domain';
import { WatchdogFolder } from '../../fencing';
import type { ConsoleLogs } from '../../guest-channel';
import type { RunFolder } from '../../runs/run-folder';
import { consoleLogIn } from '../../storage';

export type HostFolders = Readonly<{ dir: string; sharedDir?: string | undefined }>;

export const TRIM_INTERVAL_MS = 5000;

/** Trims those logs of a host and its live runs that lie on one kind of storage, since the other may hang. */
export async function trimLogs(
  { dir, sharedDir }: HostFolders,
  logs: ConsoleLogs,
  runs: readonly RunFolder[],
  storage: Storage,
): Promise<void> {
  const outputs = storage === 'local' ? [...runs.map((run) => run.file('output')), new WatchdogFolder(dir).log] : [];
  const folder = storage === 'local' ? dir : sharedDir;
  const consoles = runs.flatMap(({ record: { boot, spec } }) => {
    const [root] = spec.disks;
    return boot && root?.storage === storage && folder !== undefined ? consoleLogIn(folder, root.id) : [];
  });
  await Promise.all([...outputs, ...consoles].map((log) => logs.trim(log)));
}
