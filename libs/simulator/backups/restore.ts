import { volumesOfJob } from '#libs/domain';
import { readSnapshot } from './damage';
import { withExport } from './host-export';
import { failureOf, type Task, type Work, WorkFailed } from './task';

const LOOK_MS = 1000;
const BOOT_LIMIT_MS = 30_000;

export const restore = (task: Task): Work =>
  task.locking(false, function* () {
    const { id, host, work } = task.job;
    yield* withExport(task, {}, function* (_exported, attempt) {
      for (const { name } of work.filling ?? []) {
        yield* task.pause();
        const blocks = (yield* readSnapshot(task)).disks[name] ?? [];
        if (!(yield* task.call(host ?? '', (each) => each.write(id, attempt, name, blocks)))) return undefined;
      }
      return true;
    });
  });

/** It follows the guest wherever that runs. */
function* serve(task: Task): Work {
  const volumes = volumesOfJob(task.cluster, task.job);
  for (;;) {
    let isBusy = false;
    for (const { instance, disk, behind } of volumes) {
      const run = task.cluster.instances.get(instance ?? '')?.run;
      if (!run || !behind) continue;
      const blocks = (yield* readSnapshot(task)).disks[behind.disk] ?? [];
      if (yield* task.call(run.host, (each) => each.feed(run.id, disk, blocks))) isBusy = true;
    }
    yield* task.pause(isBusy ? undefined : LOOK_MS);
  }
}

/** The log ends the job, so whatever goes wrong is tried again. */
export function* restoreInstantly(task: Task): Work {
  for (;;) {
    yield* failureOf(task.locking(false, () => serve(task)));
    yield* task.pause(2 * LOOK_MS);
  }
}

export function* bootTest(task: Task): Work {
  const { cluster, job, world } = task;
  yield* task.locking(false, () => task.record({ type: 'BeginBootTest', contents: task.snapshot.contents }));
  for (const end = world.clock.now + BOOT_LIMIT_MS; world.clock.now < end;) {
    yield* task.pause();
    const { state = 'destroyed' } = cluster.instances.get(cluster.jobs.get(job.id)?.work.instances[0] ?? '') ?? {};
    if (['destroyed', 'held', 'stopped'].includes(state)) throw new WorkFailed(`it was ${state}`);
    // A guest takes a while to answer.
    if (state === 'running' && world.random.chance(0.2)) return;
  }
  throw new WorkFailed('its guest did not answer');
}
