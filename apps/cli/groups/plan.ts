// Shows what a change of a group takes, and asks a person before it takes data.
import type { PlannedGroupView, PlanView } from '#libs/contract';
import { partsOfPlan } from '#libs/notation';
import { Failure } from '#libs/runtime';
import type { Session, WaitOptions } from '../core';
import { canAsk, confirm, flag } from '../core/input';
import { type Line, sheet } from '../core/output';
import { waitAndShow } from './wait';
import type { Goal } from './wait-status';

type Planned = Readonly<{ plan: PlanView }>;

export type Send<Answer> = (query: Readonly<{ pretend: boolean }>) => Promise<Answer>;

export const PLAN_INPUTS = {
  pretend: flag('--pretend', 'Show the plan, and change nothing'),
  yes: flag('-y, --yes', 'Do not ask before destroying extra disks'),
};

const planLines = (lead: string, plan: PlanView): Line[] => [
  `${lead}: ${plan.explanation}`,
  ...sheet(Object.fromEntries(partsOfPlan(plan).map(([heading, lines]) => [heading, { lines }]))),
];

export const showPlan = (session: Session, answer: Planned, lead: string): void =>
  session.show(answer, ({ plan }) => planLines(lead, plan));

export async function withConsent<Answer extends Planned>(
  session: Session,
  { pretend, yes }: Readonly<{ pretend: boolean; yes: boolean }>,
  send: Send<Answer>,
): Promise<Answer> {
  if (pretend || yes || !canAsk()) return send({ pretend });
  const { plan } = await send({ pretend: true });
  if (plan.extraDisks > 0) {
    session.terminal.note(...planLines('The plan', plan));
    const disks = plan.extraDisks === 1 ? '1 extra disk' : `${plan.extraDisks} extra disks`;
    if (!(await confirm(`This destroys ${disks}. Go on?`))) throw new Failure('Nothing was changed.');
    // The question may have stood for hours, and the answer covers only what was shown.
    const { plan: latest } = await send({ pretend: true });
    if (JSON.stringify([latest.members, latest.extraDisks]) !== JSON.stringify([plan.members, plan.extraDisks]))
      throw new Failure('Nothing was changed, since other members would go now.');
  }
  return send({ pretend: false });
}

/** Shows the plan of an action that was accepted, and follows it. */
export async function applyAndWait(
  session: Session,
  accepted: PlannedGroupView,
  lead: string,
  goal: Goal,
  waitOptions: WaitOptions,
): Promise<void> {
  const { plan } = accepted;
  if (!session.globals.json) session.terminal.print(planLines(lead, plan));
  await waitAndShow(session, accepted, goal, waitOptions, { plan });
}
