import { ROOT_DISK } from '#libs/domain';
import { targetIn, withExport } from '../host-export';
import { diskFileOf, readState } from '../manifest';
import type { Task } from '../task';
import { readNotingDamage } from './damage';

export function restore(task: Task): Promise<void> {
  const { filling = [], instances } = task.job.work;
  const { snapshot } = task.storedBackup.stored;
  const bootsIt = instances.length > 0 && filling[0]?.name === ROOT_DISK;
  return readNotingDamage(task, async (session) => {
    const files = bootsIt ? await readState(session, snapshot) : {};
    await withExport(task, { files }, (exported, signal) => {
      const disks = filling.map(({ name }) => ({ file: diskFileOf(name), target: targetIn(exported, name) }));
      return session.restore(snapshot, disks, task.step('writing its disks', signal));
    });
  });
}
