// Many small groups, committed at once.
import { routes } from '#libs/contract';
import { until } from '../../until';
import type { Stall } from '../stall';

const GROUPS = 5000;
const SIZE = 2;
const MEMBERS_PER_HOST = 50;
const SENDERS = 32;

const groupsAt = (scale: number): number => Math.ceil(GROUPS * scale);

export const stall: Stall = {
  flags: (scale) => ['--sim-hosts', String(Math.ceil((groupsAt(scale) * SIZE) / MEMBERS_PER_HOST))],
  run({ cluster: { client }, measure }, scale) {
    const groups = groupsAt(scale);
    const names = Array.from({ length: groups }, (_, index) => `g${index}`).values();
    const send = async (): Promise<void> => {
      const body = { size: SIZE, template: { driver: 'sim' } };
      for (const ref of names) await client.call(routes.commitGroup, { ref, body });
    };
    const areRunning = async (): Promise<boolean> =>
      (await client.call(routes.getCluster)).instances.running === groups * SIZE;
    return measure(`${groups} groups of ${SIZE} are committed and converge`, async () => {
      await Promise.all(Array.from({ length: SENDERS }, send));
      const committedAt = performance.now();
      await until('the members to run', areRunning);
      return { afterLastCommitMs: Math.round(performance.now() - committedAt) };
    });
  },
};
