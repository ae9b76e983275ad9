import type { Exported } from '../world/listener';
import { type Task, type Work, WorkFailed } from './task';

const MAX_ATTEMPTS = 3;
const MAX_CALLS = 20;
const RETRY_MS = 500;

/** `work` gives nothing if it has lost the export, and is then begun again. */
export function* withExport<Result>(
  task: Task,
  since: Readonly<Record<string, string>>,
  work: (exported: Exported, attempt: string) => Work<Result | undefined>,
): Work<Result> {
  for (let count = 0; count < MAX_ATTEMPTS; count++) {
    const attempt = task.world.random.id();
    const result = yield* work(yield* open(task, attempt, since), attempt);
    if (result !== undefined) return result;
  }
  throw new WorkFailed('it keeps losing its export');
}

function* open(task: Task, attempt: string, since: Readonly<Record<string, string>>): Work<Exported> {
  const { id, host } = task.job;
  for (let count = 0; count < MAX_CALLS; count++) {
    const exported = yield* task.call(host ?? '', (each) => each.open(id, attempt, since));
    if (exported) return exported;
    yield* task.pause(RETRY_MS);
  }
  throw new WorkFailed('its host does not answer');
}
