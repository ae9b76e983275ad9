import { type InstanceView, routes } from '#libs/contract';
import { pendingChangesOf, UsageError } from '#libs/notation';
import { type Session, verb, WAIT_INPUTS, type WaitOptions } from '../core';
import { argument, option } from '../core/input';
import { parseInteger, parseRef } from '../core/input/values';
import { awaitChanges, requireApplied } from './pending';
import { ref } from './selection';

const drive = option('--drive <n>', 'Which CD drive, counting from 1', parseInteger);

function numbered({ name, cdroms }: InstanceView, number: number): number {
  if (number >= 1 && number <= cdroms.length) return number - 1;
  throw new UsageError(
    `${name} has no drive ${number}. Give it its drives with \`drover instance set ${name} --cdrom\`.`,
  );
}

const askWhich = ({ name, cdroms }: InstanceView): UsageError =>
  new UsageError(
    `Say which drive with --drive. ${name} has ${cdroms.map((image, index) => `${index + 1}: ${image ?? 'empty'}`).join(', ')}.`,
  );

/** One that has no drive gets its first. The same disc again goes where it is, so a repeat changes nothing. */
function driveToFill(instance: InstanceView, image: string): number {
  const { cdroms } = instance;
  const index = [image, null].map((each) => cdroms.indexOf(each)).find((each) => each >= 0);
  if (index === undefined && cdroms.length > 1) throw askWhich(instance);
  return index ?? 0;
}

function driveToEmpty(instance: InstanceView): number {
  const full = instance.cdroms.flatMap((image, index) => (image === null ? [] : index));
  if (full.length > 1) throw askWhich(instance);
  return full[0] ?? numbered(instance, 1);
}

async function put(
  session: Session,
  instance: InstanceView,
  index: number,
  image: string | null,
  wait: WaitOptions,
): Promise<void> {
  const body = { cdroms: instance.cdroms.toSpliced(index, 1, image) };
  const changed = await awaitChanges(
    session,
    await session.call(routes.changeInstance, { ref: instance.id, body }),
    wait,
  );
  session.show(changed, ({ name, cdroms }) => [
    ...cdroms.map((each, at) => `Drive ${at + 1} of ${name}: ${each ?? 'empty'}`),
    ...pendingChangesOf(changed).map((change) => `Pending: ${change}`),
  ]);
  if (!wait.noWait) requireApplied(changed, body);
}

export const insert = verb({
  name: 'insert',
  summary: 'Put an ISO in a CD drive',
  details: 'Without --drive it goes in the first empty drive, or in the only one.',
  route: routes.changeInstance,
  inputs: { ref, image: argument('<image>', 'An ISO', parseRef), drive, ...WAIT_INPUTS },
  examples: ['instance insert box virtio-win', 'instance insert box tools --drive 2'],
  async run(session, { ref: given, image, drive: number, ...wait }) {
    const instance = await session.call(routes.getInstance, { ref: given });
    const index = number === undefined ? driveToFill(instance, image) : numbered(instance, number);
    await put(session, instance, index, image, wait);
  },
});

export const eject = verb({
  name: 'eject',
  summary: 'Take the disc out of a CD drive',
  details: 'A guest that has locked the drive is asked to let go. After 3 seconds the disc is taken out anyway.',
  route: routes.changeInstance,
  inputs: { ref, drive, ...WAIT_INPUTS },
  examples: ['instance eject box', 'instance eject box --drive 2'],
  async run(session, { ref: given, drive: number, ...wait }) {
    const instance = await session.call(routes.getInstance, { ref: given });
    await put(
      session,
      instance,
      number === undefined ? driveToEmpty(instance) : numbered(instance, number),
      null,
      wait,
    );
  },
});
