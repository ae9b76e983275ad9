import { routes, type ServiceView, type UnitView } from '#libs/contract';
import { AdvisedFailure, poll, type Session, verb, WAIT_INPUTS } from '../core';
import type { Line } from '../core/output';
import { settled } from './wait';
import { ref } from './selection';

/** A host opens a forward within a heartbeat or two. A guest that is stopped never gets one. */
const FORWARD_TIMEOUT_MS = 30_000;

const lacksForward = ({ ports, reachableAt }: UnitView): boolean => reachableAt.length < ports.length;

async function withForwards(session: Session, first: ServiceView, timeoutMs: number): Promise<ServiceView> {
  const service = await poll(session, {
    goesOn: `${first.name} is exposed.`,
    timeoutMs,
    first,
    next: ({ id }) => session.call(routes.getService, { ref: id }),
    progressOf: ({ units }) => units.filter(lacksForward).map(({ name }) => `waiting for the ports of ${name}`)[0],
  });
  const unit = service.units.find(lacksForward);
  if (!unit) return service;
  throw new AdvisedFailure(
    `${service.name} is exposed, but ${unit.name} cannot be reached at all of ${unit.ports.join(', ')}.`,
    `Look with \`drover instance show ${unit.instance ?? ''}\`.`,
  );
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
    session.show(noWait ? service : await withForwards(session, service, timeoutMs), exposureLines);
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
