import type { ServiceView } from '#libs/contract';
import type { Patience } from '../core/wait';
import type { Session } from '../core/session';
import type { Goal } from './wait-status';
import { standing } from './views';
import { carryOut, latest } from './wait';

/** Makes a change to one service, and gives the service once it is at rest. */
export async function settled(
  session: Session,
  patience: Patience,
  change: () => Promise<ServiceView>,
  goal: Partial<Goal> = {},
): Promise<ServiceView> {
  const { answer, now } = await carryOut(session, patience, change, ({ name }) => ({ services: [name], ...goal }));
  return latest(now.services, answer);
}

export const showStanding = (session: Session, service: ServiceView): void =>
  session.show(service, ({ trouble }) => [standing(service), ...(trouble ? [trouble.detail, trouble.advice] : [])]);
