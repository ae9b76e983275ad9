// Promise 4: nothing hangs in silence, and once the faults end the hosts come to be as the log says.
import assert from 'node:assert';
import { isEventOf, isSame } from '#libs/domain';
import type { Machine } from '../host/machine';
import type { World } from '../world/world';
import { type Check, instancesOf } from './check';

const AT_REST = ['pending', 'held', 'running', 'paused', 'suspended', 'stopped', 'broken'];
const NEED_NO_REASON = ['pending', 'running', 'paused', 'suspended', 'stopped', 'destroyed'];

export const nothingHangs = (world: World): Check => ({
  see(observation) {
    if (observation.kind !== 'logged' || !isEventOf('instance', observation.event)) return;
    const { name, state, reason } = observation.event.data;
    assert(reason !== null || NEED_NO_REASON.includes(state), `promise 4: ${name} is ${state}, and does not say why`);
  },
  whatIsUnsettled() {
    const moving = instancesOf(world).find(
      ({ state, deadline, job, remnants }) =>
        !AT_REST.includes(state) || deadline !== null || job !== null || remnants.length > 0,
    );
    if (moving) return `${moving.spec.name} is ${moving.state} (${moving.reason ?? 'no reason'})`;
    return world.machines.map((machine) => unsettledOn(world, machine)).find((each) => each !== undefined);
  },
});

function unsettledOn(world: World, { name, guests }: Machine): string | undefined {
  const { truth } = world.log;
  const [host] = truth.hosts.named(name);
  if (host?.liveness !== 'up' || host.purge.length > 0) return `${name} is not up, or has disks to purge`;
  const real = [...guests].map(([run, guest]) => `${run} ${guest.executes ? 'running' : guest.status.state}`);
  const logged = [...truth.instances.on(name).instances].map(([run, { state }]) => `${run} ${state}`);
  const idle = [...guests.values()].some((guest) => guest.status.state === 'running' && !guest.executes);
  return !idle && isSame(real.sort(), logged.sort())
    ? undefined
    : `${name} has [${real.join()}], and the log says [${logged.join()}]`;
}
