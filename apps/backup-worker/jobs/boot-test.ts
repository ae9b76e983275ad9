import { answerSchemas, type Call } from '#libs/control';
import { describeMs } from '#libs/domain';
import { Failure, pause } from '#libs/runtime';
import { ask } from '../host-export';
import { readContents } from '../manifest';
import type { Task } from '../task';

const LIMIT_MS = 10 * 60_000;
const LOOK_MS = 250;
const EXEC_MS = 10_000;

/** Gives what it waits for, or nothing once the guest has answered. */
async function look(task: Task): Promise<string | undefined> {
  const { cluster, job } = task;
  const instance = cluster.instances.get(cluster.jobs.get(job.id)?.work.instances[0] ?? '');
  if (!instance) throw new Failure('the instance that it was booted as was destroyed');
  const { state, reason, run } = instance;
  const standing = `it was ${state}${reason === null ? '' : `: ${reason}`}`;
  if (state === 'held' || state === 'stopped') throw new Failure(standing);
  if (state !== 'running' || !run) return standing;
  const call: Call = { call: 'exec', run: run.id, command: ['true'], timeoutMs: EXEC_MS };
  const answer = await ask(task, run.host, call, answerSchemas.exec).catch(() => undefined);
  return answer ? undefined : 'its guest agent did not run a command';
}

/** The log destroys the instance when the job ends. */
export async function bootTest(task: Task): Promise<void> {
  const contents = await task.read((session) => readContents(session, task.storedBackup.stored.snapshot));
  await task.record({ type: 'BeginBootTest', contents });
  task.step('booting it');
  const end = performance.now() + LIMIT_MS;
  for (;;) {
    task.signal.throwIfAborted();
    task.keepAlive();
    const obstacle = await look(task);
    if (obstacle === undefined) return;
    if (performance.now() > end) throw new Failure(`after ${describeMs(LIMIT_MS)}, ${obstacle}`);
    await pause(LOOK_MS, task.signal);
  }
}
