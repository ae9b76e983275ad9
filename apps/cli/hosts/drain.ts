import { hostActionRoute, hostActions, type HostView, type InstanceView, routes } from '#libs/contract';
import { AdvisedFailure, poll, type Session, verb, WAIT_INPUTS } from '../core';
import { argument, bodyInputsOf } from '../core/input';
import { parseRef } from '../core/input/values';
import { nameIn } from '../core/output';
import { outcome } from '../instances/views';
import { blockers, drainStatusLine } from './views';

const route = hostActionRoute('drain', hostActions.drain);

export const hostRef = argument('<host>', "The host's name or id", parseRef);

export const drain = verb({
  name: 'drain',
  route,
  inputs: { ref: hostRef, ...bodyInputsOf(hostActions.drain), ...WAIT_INPUTS },
  examples: ['host drain local-1', 'host drain local-1 --stop --timeout 30m'],
  async run(session, { ref, noWait, timeoutMs, ...body }) {
    const before = noWait ? [] : await instancesOn(session, ref);
    const accepted = await session.call(route, { ref, body });
    const host = noWait ? accepted : await follow(session, accepted, timeoutMs);
    const failure = noWait ? undefined : waitFailure(host);
    session.show(host, () => (failure ? [] : [drainStatusLine(host)]));
    if (failure) throw failure;
    if (host.drain?.state !== 'drained') return;
    const { items } = await session.list(routes.listInstances, everywhere(session));
    noteNotRunning(session, before, items);
    noteDisksLeft(session, host, items);
  },
});

const orEnd = ({ name }: HostView): string => `or end it with \`drover host uncordon ${name}\``;

const interruptedNote = (host: HostView): string => `The drain goes on. Wait on with the same command, ${orEnd(host)}.`;

/** A host's instances are of any project. */
const everywhere = ({ globals }: Session): Readonly<{ allProjects: boolean }> => ({
  allProjects: globals.project === undefined,
});

async function instancesOn(session: Session, ref: string): Promise<readonly InstanceView[]> {
  const { name } = await session.call(routes.getHost, { ref });
  return (await session.list(routes.listInstances, { ...everywhere(session), host: name })).items;
}

const follow = (session: Session, first: HostView, timeoutMs?: number): Promise<HostView> =>
  poll(session, {
    goesOn: interruptedNote(first),
    timeoutMs,
    first,
    next: ({ id }) => session.call(routes.getHost, { ref: id }),
    progressOf: (host) => (host.drain?.state === 'draining' ? drainStatusLine(host) : undefined),
  });

/** An empty host does not mean that all went well: a guest may have been stopped, or have failed on its new host. */
function noteNotRunning(session: Session, before: readonly InstanceView[], now: readonly InstanceView[]): void {
  const ids = new Set(before.map(({ id }) => id));
  const idle = now.filter(({ id, state }) => ids.has(id) && state !== 'running');
  for (const line of outcome(idle.map((each) => Object.assign({}, each, { name: nameIn(each.project, each.name) }))))
    session.terminal.note(line);
}

/** Nothing runs there, but the host is not yet safe to wipe. */
function noteDisksLeft(session: Session, host: HostView, instances: readonly InstanceView[]): void {
  const { name } = host;
  const left = instances.filter(({ diskHost }) => diskHost === name);
  const names = left.slice(0, 5).map((instance) => nameIn(instance.project, instance.name));
  if (left.length > names.length) names.push(`${left.length - names.length} more`);
  if (left.length > 0)
    session.terminal.note(`It still has the local disks of ${names.join(', ')}, which can start nowhere else.`);
  if (session.globals.project === undefined && (host.drain?.disksLeft ?? 0) > left.length)
    session.terminal.note(
      `It still has volumes or trash. See \`drover volume list --all-projects --host ${name}\` and \`drover trash list --all-projects\`.`,
    );
}

function waitFailure(host: HostView): AdvisedFailure | undefined {
  const { name, drain: progress } = host;
  if (!progress) return new AdvisedFailure(`${name} was uncordoned before it was drained.`);
  if (progress.state === 'drained') return undefined;
  if (progress.remaining === 0 && progress.state === 'blocked') {
    return new AdvisedFailure(
      `${name} still has disks, which cannot move:`,
      ...blockers(host).map((line) => `  ${line}`),
      `The drain goes on as soon as one can. Leave them with \`drover host drain ${name} --stop\`, ${orEnd(host)}.`,
    );
  }
  const left =
    progress.remaining === 0
      ? `${name} is still handing over`
      : `${name} still has ${progress.remaining} instance${progress.remaining === 1 ? '' : 's'}`;
  if (progress.state === 'draining') return new AdvisedFailure(`The time is up, and ${left}.`, interruptedNote(host));
  return new AdvisedFailure(
    `${left}. What cannot move:`,
    ...blockers(host).map((line) => `  ${line}`),
    `The drain goes on as soon as one can. Stop them with \`drover host drain ${name} --stop\`, ${orEnd(host)}.`,
  );
}
