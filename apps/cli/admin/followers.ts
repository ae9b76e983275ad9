import { setTimeout as sleep } from 'node:timers/promises';
import { type AdminStatusView, type Follower, FOLLOWERS, type FollowerView, routes } from '#libs/contract';
import { toned } from '#libs/notation';
import { Failure } from '#libs/runtime';
import { type Session, verb } from '../core';
import { flag, rest } from '../core/input';
import { parseChoice } from '../core/input/values';
import { type Line, table } from '../core/output';

const POLL_MS = 250;
export const PROGRESS_SPACING_MS = 5000;
const STALL_MS = 60_000;

const FOLLOWER_SERVICES: Readonly<Record<Follower, string>> = {
  projections: 'a cluster-manager',
  usage: 'an accounting-sink',
  stream: 'an accounting-sink',
};

export const percentOf = (position: number, end: number): string =>
  `${Math.min(100, Math.floor((100 * position) / end))}%`;

const statusTable = ({ position: end, followers }: AdminStatusView): Line[] =>
  table<FollowerView>({
    FOLLOWER: ({ name }) => name,
    POSITION: ({ position }) => `${position} of ${end}`,
    STATE: ({ position }) =>
      position >= end ? toned('good', 'up to date') : toned('busy', `${end - position} behind`),
  })(followers);

export const status = verb({
  name: 'status',
  route: routes.adminStatus,
  examples: ['admin status'],
  run: async (session) => session.show(await session.call(routes.adminStatus), statusTable),
});

/** Waits until they have passed where the log ended when they began. A busy log is always a little ahead. */
async function follow(session: Session, names: readonly Follower[], begun: AdminStatusView): Promise<AdminStatusView> {
  let progress = { sum: -1, at: 0 };
  for (let now = begun; ; now = await session.call(routes.adminStatus)) {
    const behind = now.followers.filter(({ name, position }) => names.includes(name) && position < begun.position);
    const [slowest] = behind;
    if (!slowest) return now;
    const sum = behind.reduce((total, { position }) => total + position, 0);
    if (sum !== progress.sum) progress = { sum, at: performance.now() };
    if (performance.now() - progress.at > STALL_MS) {
      const { name, position } = slowest;
      throw new Failure(
        `The rebuild of ${name} has stood at ${position} for a minute. Is ${FOLLOWER_SERVICES[name]} running?`,
      );
    }
    const shares = behind.map(({ name, position }) => `${name} ${percentOf(position, begun.position)}`);
    session.terminal.progress(`rebuilding ${shares.join(', ')}`, PROGRESS_SPACING_MS);
    await sleep(POLL_MS);
  }
}

export const rebuild = verb({
  name: 'rebuild',
  route: routes.rebuild,
  inputs: {
    followers: rest('[what...]', `What to rebuild: ${FOLLOWERS.join(', ')} (default: all)`, parseChoice(FOLLOWERS)),
    noWait: flag('--no-wait', 'Do not wait for the rebuild to finish'),
  },
  examples: ['admin rebuild', 'admin rebuild projections usage --no-wait'],
  async run(session, { followers: given, noWait }) {
    const followers = FOLLOWERS.filter((name) => given.length === 0 || given.includes(name));
    const begun = await session.call(routes.rebuild, { body: { followers } });
    const names = followers.join(', ');
    const look = '`drover admin status` shows how far it has come.';
    if (noWait) {
      session.show(begun, () => [session.advise(`Rebuilding ${names}. ${look}`)]);
      return;
    }
    const rebuilt = await session.waitFor(`The rebuild goes on. ${look}`, () => follow(session, followers, begun));
    session.show(rebuilt, () => [`Rebuilt ${names} from ${begun.position} events.`]);
  },
});
