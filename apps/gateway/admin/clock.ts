import type { Platform } from '#libs/bus';
import { type ClockView, isoTime } from '#libs/contract';
import type { ClockReading } from '#libs/control';
import { CLOCK_TOLERANCE_MS, type ClockMark, markAt } from '#libs/domain';
import { ApiProblem } from '../http/problems';

export async function managerReading({ bus }: Platform): Promise<ClockReading> {
  const reading = await bus.askClock();
  if (!reading) throw new ApiProblem('unavailable', 'no cluster-manager answers');
  return reading;
}

export function clockView({ wallMs, mark }: ClockReading, lastEventAt: number): ClockView {
  const now = Math.max(mark.at, lastEventAt);
  return {
    log: isoTime(now),
    manager: isoTime(wallMs),
    agree: Math.abs(now - wallMs) <= CLOCK_TOLERANCE_MS,
    waits: mark.waits && mark.at < lastEventAt,
  };
}

/** Takes the manager's wall clock at its word. */
export const acceptedMark = ({ wallMs, mark }: ClockReading, lastEventAt: number): ClockMark => ({
  ...markAt(mark, wallMs),
  waits: wallMs < lastEventAt,
});
