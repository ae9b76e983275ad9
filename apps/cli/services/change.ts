import type { ServiceView } from '#libs/contract';
import type { Session, WaitOptions } from '../core';
import { statusLine } from './views';
import { applyAndWait, latest } from './wait';
import type { Goal } from './wait-status';

/** Makes a change to one service, and gives the service once it is at rest. */
export async function settled(
  session: Session,
  waitOptions: WaitOptions,
  change: () => Promise<ServiceView>,
  goal: Partial<Goal> = {},
): Promise<ServiceView> {
  const goalOf = ({ name }: ServiceView): Goal => ({ services: [name], ...goal });
  const { answer, now } = await applyAndWait(session, waitOptions, change, goalOf);
  return latest(now.services, answer);
}

export const showStatus = (session: Session, service: ServiceView): void =>
  session.show(service, ({ trouble }) => [statusLine(service), ...(trouble ? [trouble.detail, trouble.advice] : [])]);
