import { type ClockView, routes } from '#libs/contract';
import { age, UsageError } from '#libs/notation';
import { Failure } from '#libs/runtime';
import { verb } from '../core';
import { canAsk, confirm, flag } from '../core/input';
import { type Line, sheet } from '../core/output';

const isBehind = ({ log, manager }: ClockView): boolean => Date.parse(log) < Date.parse(manager);

const gapOf = (view: ClockView): string =>
  isBehind(view) ? age(view.log, Date.parse(view.manager)) : age(view.manager, Date.parse(view.log));

const effectOf = (view: ClockView): string =>
  isBehind(view)
    ? `moves the log's time on by ${gapOf(view)} for good, and bills that to all that runs`
    : `holds the log's time still for ${gapOf(view)}, in which nothing is billed`;

function verdictOf(view: ClockView): string[] {
  if (view.agree) return ['They agree.'];
  if (view.waits) return [`The log's time stands still for ${gapOf(view)} more, until the clock gets there.`];
  return [
    `The log's time is ${gapOf(view)} ${isBehind(view) ? 'behind' : 'ahead of'} that clock.`,
    "If the clock is wrong, set it on the manager's machine.",
    `If it is right, \`drover admin clock --accept\` ${effectOf(view)}.`,
  ];
}

const clockSheet = (view: ClockView): Line[] => [
  ...sheet({ "The log's time": view.log, "The manager's clock": view.manager }),
  ...verdictOf(view),
];

export const clock = verb({
  name: 'clock',
  summary: "Compare the log's time with the manager's clock",
  route: routes.getClock,
  otherRoutes: [routes.acceptClock],
  inputs: {
    accept: flag('--accept', "Make the log follow the manager's clock. Check that clock first"),
    yes: flag('-y, --yes', 'Do not ask for confirmation'),
  },
  examples: ['admin clock', 'admin clock --accept'],
  async run(session, { accept, yes }) {
    const view = await session.call(routes.getClock);
    if (!accept || view.agree) {
      session.show(view, clockSheet);
      return;
    }
    const effect = `The manager's clock says ${view.manager}. Accepting it ${effectOf(view)}.`;
    if (!yes && !canAsk()) throw new UsageError(`${effect} Pass --yes to go on.`);
    if (!yes && !(await confirm(`${effect} Go on?`))) throw new Failure('Nothing was changed.');
    session.show(await session.call(routes.acceptClock), clockSheet);
  },
});
