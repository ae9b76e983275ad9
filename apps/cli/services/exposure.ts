import { routes, type ServiceView, type UnitView } from '#libs/contract';
import { AdvisedFailure } from '../core/errors';
import type { Line } from '../core/output/text';
import type { Session } from '../core/session';
import { verb } from '../core/verb';
import { WAIT_INPUTS, pauseBetweenPolls } from '../core/wait';
import { settled } from './change';
import { ref } from './selection';

/** A host opens a forward within a heartbeat or two. A guest that is stopped never gets one. */
const FORWARD_TIMEOUT_MS = 30_000;

const lacksForward = ({ ports, reachableAt }: UnitView): boolean => reachableAt.length < ports.length;

async function withForwards(session: Session, exposed: ServiceView, timeoutMs: number): Promise<ServiceView> {
  const deadline = performance.now() + timeoutMs;
  for (let service = exposed; ; service = await session.call(routes.getService, { ref: service.id })) {
    const unit = service.units.find(lacksForward);
    if (!unit) return service;
    if (performance.now() >= deadline)
      throw new AdvisedFailure(
        `${service.name} is exposed, but ${unit.name} cannot be reached at all of ${unit.ports.join(', ')}.`,
        `Look with \`drover instance show ${unit.instance ?? ''}\`.`,
      );
    session.terminal.progress(`waiting for the ports of ${unit.name}`);
    await pauseBetweenPolls(deadline);
  }
}

const exposureLines = ({ name, units }: ServiceView): Line[] => [
  `${name} is exposed${units.some(({ ports }) => ports.length > 0) ? '' : ', and has opened no port yet'}`,
  ...units.flatMap((unit) => unit.reachableAt.map((address) => `  ${unit.name} is at ${address}`)),
];

export const expose = verb({
  name: 'expose',
  summary: "Open a service's ports to the outside",
  details: 'It prints the address of each port that the charm has opened.',
  route: routes.changeService,
  inputs: { ref, ...WAIT_INPUTS },
  examples: ['expose blog'],
  async run(session, { ref: given, ...waitOptions }) {
    const send = (): Promise<ServiceView> =>
      session.call(routes.changeService, { ref: given, body: { exposed: true } });
    const service = await settled(session, waitOptions, send);
    const { noWait, timeoutMs = FORWARD_TIMEOUT_MS } = waitOptions;
    const opened = (): Promise<ServiceView> => withForwards(session, service, timeoutMs);
    session.show(noWait ? service : await session.waitFor(`${service.name} is exposed.`, opened), exposureLines);
  },
});

export const unexpose = verb({
  name: 'unexpose',
  summary: "Close a service's ports to the outside",
  route: routes.changeService,
  inputs: { ref },
  examples: ['unexpose blog'],
  async run(session, target) {
    const service = await session.call(routes.changeService, { ...target, body: { exposed: false } });
    session.show(service, ({ name }) => [`${name} is not exposed`]);
  },
});
