import { type InstanceView, routes, type SnapshotView } from '#libs/contract';
import { moment, sizeOf } from '#libs/notation';
import { noun, type Session, verb } from '../core';
import { argument, toggle } from '../core/input';
import { parseRef } from '../core/input/values';
import { table } from '../core/output';
import { agreedId, PURGE_INPUTS } from '../trash/consent';
import { withWayBack } from '../trash/way-back';
import { followJob } from './job-progress';
import { ref } from './selection';

const name = argument('<snapshot>', "The snapshot's name", parseRef);

const snapshotTable = table<SnapshotView>({
  NAME: (snapshot) => snapshot.name,
  DISKS: ({ disks }) => disks.join(', '),
  SIZE: sizeOf,
  MEMORY: ({ memory }) => (memory ? 'yes' : ''),
  SCHEDULED: ({ scheduled }) => (scheduled ? 'yes' : ''),
  CONSISTENCY: ({ consistency }) => consistency ?? '',
  TAKEN: ({ createdAt }) => moment(createdAt),
});

function awaitHost<T>(session: Session, instance: string, doing: string, answer: Promise<T>): Promise<T> {
  const goesOn = `Its host goes on ${doing} ${instance}. Look with \`drover instance history ${instance}\`.`;
  return session.waitFor(goesOn, () => followJob(session, instance, `${doing} ${instance}`, answer));
}

const create = verb({
  name: 'create',
  aliases: ['take', 'add'],
  summary: "Take a snapshot of an instance's disks",
  route: routes.createSnapshot,
  inputs: {
    ref,
    name,
    memory: toggle('--memory', "Save the running guest's memory too, so that a revert can carry on from this instant"),
  },
  examples: ['snapshot create web-1 before-upgrade', 'snapshot create web-1 warm --memory'],
  async run(session, { ref: given, ...body }) {
    const answer = session.call(routes.createSnapshot, { ref: given, body });
    const taken = await awaitHost(session, given, 'taking a snapshot of', answer);
    session.show(taken, () => [`${given} has the snapshot ${taken.name}`]);
    if (taken.reason !== null)
      session.terminal.note(`It is like the disks after a power cut. The guest was not frozen: ${taken.reason}.`);
  },
});

const list = verb({
  name: 'list',
  route: routes.listSnapshots,
  inputs: { ref },
  examples: ['snapshot list web-1'],
  async run(session, target) {
    const none = `No snapshots. Try \`drover snapshot create ${target.ref} NAME\`.`;
    await session.showList(await session.call(routes.listSnapshots, target), snapshotTable, none);
  },
});

const revert = verb({
  name: 'revert',
  aliases: ['restore'],
  summary: "Restore a stopped instance's disks from a snapshot",
  details: 'What was written since the snapshot goes to the trash.',
  route: routes.revertSnapshot,
  inputs: { ref, name, ...PURGE_INPUTS },
  examples: ['snapshot revert web-1 before-upgrade', 'snapshot revert web-1 before-upgrade --purge --yes'],
  async run(session, { ref: given, name: tag, purge, yes }) {
    const find = (): Promise<InstanceView> => session.call(routes.getInstance, { ref: given });
    const questionOf = (instance: InstanceView): string => `Lose all that ${instance.name} has written since ${tag}?`;
    const target = { ref: purge && !yes ? await agreedId(find, questionOf) : given, name: tag };
    async function send(): Promise<InstanceView> {
      const answer = session.call(routes.revertSnapshot, { ...target, query: purge ? { purge } : {} });
      const reverted = await awaitHost(session, given, 'reverting', answer);
      session.show(reverted, () => [`${reverted.name} is reverted to ${tag}`]);
      if (reverted.state === 'suspended')
        session.remark(`Carry on from the snapshot's memory with \`drover instance resume ${reverted.name}\`.`);
      return reverted;
    }
    await withWayBack(session, send, (entry, reverted) => entry.kind === 'revert' && entry.name === reverted.name);
  },
});

const remove = verb({
  name: 'delete',
  summary: 'Delete a snapshot',
  route: routes.deleteSnapshot,
  inputs: { ref, name },
  examples: ['snapshot delete web-1 before-upgrade'],
  async run(session, target) {
    const answer = session.call(routes.deleteSnapshot, target);
    const deleted = await awaitHost(session, target.ref, 'deleting a snapshot of', answer);
    session.show(deleted, () => [`The snapshot ${deleted.name} of ${target.ref} is deleted`]);
  },
});

export const snapshot = noun('snapshot', 'Take and restore snapshots of disks', [create, list, revert, remove]);
