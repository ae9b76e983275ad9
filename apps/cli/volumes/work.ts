// The verbs of a volume that may begin a job.
import { routes, type VolumeView } from '#libs/contract';
import { guestPathOf, parseSizeMiB, UsageError } from '#libs/notation';
import { type Session, verb, WAIT_INPUTS } from '../core';
import { argument, option, requireAChange, toggle } from '../core/input';
import { parseRef, parseText } from '../core/input/values';
import { followToEnd, jobAdvice, jobFailure, sendAndFollow } from '../jobs/wait';
import { volumeSheet, volumeStatusLine } from './views';

export const ref = argument('<volume>', "The volume's name or id", parseRef);

const lookAt =
  (session: Session, given: string) =>
  (signal?: AbortSignal): Promise<VolumeView> =>
    session.call(routes.getVolume, { ref: given, signal });

export const set = verb({
  name: 'set',
  route: routes.changeVolume,
  inputs: {
    ref,
    name: option('--name <name>', 'Rename it. Its name in the guest stays', parseText),
    sizeMiB: option('-s, --size <size>', 'Grow it to this size, such as 20G', parseSizeMiB),
    keep: toggle('--keep', 'Let it outlive its instance. Undo with --no-keep'),
    protected: toggle('--protected', 'Refuse to destroy or revert it. Undo with --no-protected'),
    ...WAIT_INPUTS,
  },
  examples: ['volume set data --size 20G', 'volume set web-1.data --keep --name data'],
  async run(session, { ref: given, noWait, timeoutMs, ...body }) {
    requireAChange(body);
    const send = (signal: AbortSignal): Promise<VolumeView> =>
      session.call(routes.changeVolume, { ref: given, body, signal });
    const look = lookAt(session, body.name ?? given);
    session.show(await sendAndFollow(session, { send, look }, { noWait, timeoutMs }), volumeSheet);
  },
});

export const attach = verb({
  name: 'attach',
  summary: 'Give a volume to an instance, running or stopped',
  route: routes.attachVolume,
  inputs: {
    ref,
    instance: argument('<instance>', "The instance's name or id", parseRef),
    shortName: option(
      '--as <name>',
      'Its serial number, as in /dev/disk/by-id/virtio-NAME (default: its own name, after the last dot)',
      parseText,
    ),
    ...WAIT_INPUTS,
  },
  examples: ['volume attach data web-1', 'volume attach data-copy web-1 --as old'],
  async run(session, { ref: given, noWait, timeoutMs, ...body }) {
    const send = (signal: AbortSignal): Promise<VolumeView> =>
      session.call(routes.attachVolume, { ref: given, body, signal });
    const volume = await sendAndFollow(session, { send, look: lookAt(session, given) }, { noWait, timeoutMs });
    const path = guestPathOf(volume);
    session.show(volume, () => [volumeStatusLine(volume), ...(path ? [`  The guest finds it at ${path}`] : [])]);
  },
});

export const detach = verb({
  name: 'detach',
  summary: 'Take a volume from its instance, and keep it',
  details: 'Unmount it in the guest first.',
  route: routes.detachVolume,
  inputs: { ref, ...WAIT_INPUTS },
  examples: ['volume detach data'],
  async run(session, { ref: given, ...wait }) {
    const send = (signal: AbortSignal): Promise<VolumeView> =>
      session.call(routes.detachVolume, { ref: given, signal });
    const volume = await sendAndFollow(session, { send, look: lookAt(session, given) }, wait);
    session.show(volume, () => [volumeStatusLine(volume)]);
  },
});

export const copy = verb({
  name: 'copy',
  aliases: ['cp', 'clone'],
  summary: 'Copy a volume within its pool',
  route: routes.copyVolume,
  inputs: { ref, name: argument('<name>', 'Name for the copy', parseText), ...WAIT_INPUTS },
  examples: ['volume copy data data-copy'],
  async run(session, { ref: given, name, ...wait }) {
    const send = (signal: AbortSignal): Promise<VolumeView> =>
      session.call(routes.copyVolume, { ref: given, body: { name }, signal });
    const volume = await sendAndFollow(session, { send, look: lookAt(session, name) }, wait);
    session.show(volume, () => [volumeStatusLine(volume)]);
  },
});

export const move = verb({
  name: 'move',
  summary: 'Move a volume to another pool or host',
  route: routes.moveVolume,
  inputs: {
    ref,
    pool: option('--pool <pool>', 'Pool to move it to', parseRef),
    host: option('--host <host>', 'Host to move it to, in a pool that is not shared', parseRef),
    ...WAIT_INPUTS,
  },
  examples: ['volume move data --pool fast', 'volume move data --host local-2 --no-wait'],
  async run(session, { ref: given, noWait, timeoutMs, ...body }) {
    if (body.pool === undefined && body.host === undefined) throw new UsageError('Say where, with --pool or --host.');
    const accepted = await session.call(routes.moveVolume, { ref: given, body });
    const job = accepted.job === null || noWait ? undefined : await followToEnd(session, accepted.job, timeoutMs);
    const volume = job ? await session.call(routes.getVolume, { ref: accepted.id }) : accepted;
    const failure = job && jobFailure(job);
    session.show(volume, () => (failure ? [] : [volumeStatusLine(volume)]));
    if (failure) throw failure;
    if (noWait && accepted.job !== null) session.remark(`The move has begun. ${jobAdvice(accepted.job)}`);
  },
});
