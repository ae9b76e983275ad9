import { type InstanceView, type RestoreBackupRequest, routes, type VolumeView } from '#libs/contract';
import { backedUpOf, isUnderWay, UsageError } from '#libs/notation';
import { type Session, verb, WAIT_INPUTS, type WaitOptions } from '../core';
import { flag, option, optionalArgument } from '../core/input';
import { parseRef, parseText } from '../core/input/values';
import type { Line } from '../core/output';
import { statusLine } from '../instances/views';
import { waitAndShow } from '../instances/wait';
import { followToEnd, jobAdvice, jobFailure, jobIdOf } from '../jobs/wait';
import { agreedId, PURGE_INPUTS } from '../trash/consent';
import { withWayBack } from '../trash/way-back';
import { volumeStatusLine } from '../volumes/views';
import { ALL_INPUTS, restoreAll } from './restore-all';

type Restored = InstanceView | VolumeView;

const linesOf = (target: Restored): Line[] => ['driver' in target ? statusLine(target) : volumeStatusLine(target)];

async function untilItRuns(session: Session, instance: InstanceView, wait: WaitOptions): Promise<void> {
  await waitAndShow(session, instance, { ...wait, goal: 'running' });
  const job = instance.jobId === null ? undefined : await session.call(routes.getJob, { ref: instance.jobId });
  if (job && isUnderWay(job))
    session.terminal.note(
      `The job ${job.id} goes on copying its disks in while it runs. Wait for that with \`drover job wait ${job.id}\`.`,
    );
}

async function untilWhole(session: Session, begun: Restored, { noWait, timeoutMs }: WaitOptions): Promise<void> {
  const id = jobIdOf(begun);
  if (noWait || id === null) {
    session.show(begun, linesOf);
    if (id !== null) session.remark(`The restore has begun. ${jobAdvice(id)}`);
    return;
  }
  const failure = jobFailure(await followToEnd(session, id, timeoutMs));
  if (failure) throw failure;
  const whole = await session.call('driver' in begun ? routes.getInstance : routes.getVolume, { ref: begun.id });
  session.show(whole, linesOf);
  if ('driver' in whole) session.remark(`It is restored. Start it with \`drover instance start ${whole.name}\`.`);
}

function restoreOne(session: Session, id: string, body: RestoreBackupRequest, wait: WaitOptions): Promise<Restored> {
  async function work(): Promise<Restored> {
    const begun = await session.call(routes.restoreBackup, { ref: id, body });
    await (body.instant && 'driver' in begun ? untilItRuns(session, begun, wait) : untilWhole(session, begun, wait));
    return begun;
  }
  return body.inPlace ? withWayBack(session, work, (entry, { name }) => entry.name === name) : work();
}

function refuseStrays(flags: Readonly<Record<string, unknown>>, rule: string): void {
  const [stray] = Object.keys(flags).filter((name) => flags[name] !== undefined && flags[name] !== false);
  if (stray) throw new UsageError(`${stray} ${rule}.`);
}

export const restore = verb({
  name: 'restore',
  summary: 'Restore a backup, as something new or in place',
  details:
    'It leaves a stopped instance, unless it is --instant. If the original still exists, a new instance is a clone of it.',
  route: routes.restoreBackup,
  inputs: {
    ref: optionalArgument('[backup]', "The backup's id, from `drover backup list`", parseRef),
    name: option('--name <name>', 'Name for the new instance or volume (default: the one that it had)', parseText),
    inPlace: flag('--in-place', 'Overwrite the disks of the stopped original. They go to the trash'),
    instant: flag('--instant', 'Start it at once, and copy its disks in while it runs'),
    disk: option('--disk <disk>', 'Restore just this disk: as a new volume, or in place', parseRef),
    pool: option('--pool <pool>', 'Pool for its disks (default: the ones that they were in)', parseRef),
    host: option('--host <host>', 'Host for its disks', parseRef),
    purge: PURGE_INPUTS.purge,
    ...ALL_INPUTS,
    yes: flag('-y, --yes', 'Do not ask, with --purge or --all'),
    ...WAIT_INPUTS,
  },
  examples: [
    'backup restore ID --name web-2',
    'backup restore ID --in-place --instant',
    'backup restore ID --disk data --name old-data',
    'backup restore --all --store vault --since 7d',
  ],
  async run(session, { ref, all, store, sinceMs, parallel, pretend, yes, noWait, timeoutMs, ...body }) {
    const { name, inPlace, instant, disk, pool, host, purge } = body;
    if (all) {
      const single = { "A backup's id": ref, '--name': name, '--in-place': inPlace, '--instant': instant };
      refuseStrays({ ...single, '--disk': disk, '--host': host, '--purge': purge }, 'cannot go with --all');
      return restoreAll(session, { store, sinceMs, parallel, pretend, yes, pool, noWait, timeoutMs });
    }
    refuseStrays({ '--store': store, '--since': sinceMs, '--parallel': parallel, '--pretend': pretend }, 'needs --all');
    if (ref === undefined) throw new UsageError("Give a backup's id, from `drover backup list`.");
    if (inPlace) refuseStrays({ '--name': name }, 'cannot go with --in-place');
    else refuseStrays({ '--purge': purge }, 'needs --in-place');
    if (purge && !yes)
      await agreedId(
        () => session.call(routes.getBackup, { ref }),
        (backup) => `Overwrite ${backedUpOf(backup)} with its backup of ${backup.at}, and keep nothing in the trash?`,
      );
    await restoreOne(session, ref, body, { noWait, timeoutMs });
  },
});
