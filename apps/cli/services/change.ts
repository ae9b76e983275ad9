import type { ServiceView } from '#libs/contract';
import type { Session } from '../core/session';
import type { WaitOptions } from '../core/wait';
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
  const { answer, now } = await applyAndWait(session, waitOptions, change, ({ name }) => ({
    services: [name],
    ...goal,
  }));
  return latest(now.services, answer);
}

export const showStatus = (session: Session, service: ServiceView): void =>
  session.show(service, ({ trouble }) => [statusLine(service), ...(trouble ? [trouble.detail, trouble.advice] : [])]);
