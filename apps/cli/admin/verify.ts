import { type FindingView, FOLLOWERS, routes, type VerificationView } from '#libs/contract';
import { toned } from '#libs/notation';
import { meanwhile, type Session, verb } from '../core';
import { type Line, table } from '../core/output';
import { percentOf, PROGRESS_SPACING_MS } from './followers';

const POLL_MS = 1000;

const REBUILDABLE: readonly string[] = FOLLOWERS;

const findingTable = table<FindingView>({
  CHECK: ({ check }) => toned('bad', check),
  EVENT: ({ position }) => position,
  FINDING: ({ detail }) => detail,
});

function verdict({ ok, position, findings, omitted }: VerificationView): Line[] {
  if (ok)
    return [[toned('good', 'Sound:'), ` ${position} events keep the promises, and all that is made from them agrees.`]];
  const failed = new Set(findings.map(({ check }) => check));
  const stale = REBUILDABLE.filter((check) => failed.has(check));
  const isLogSound = [...failed].every((check) => check === 'replica' || REBUILDABLE.includes(check));
  const advice = isLogSound
    ? [
        'The log itself is sound.',
        stale.length > 0 ? ` Run \`drover admin rebuild ${stale.join(' ')}\`.` : '',
        failed.has('replica') ? " To mend a service's memory, rebuild the projections and restart it." : '',
      ]
    : 'The log itself is at fault, and a rebuild will not mend it.';
  return [...findingTable(findings), ...(omitted > 0 ? [`and ${omitted} more`] : []), '', advice];
}

/** Progress is a courtesy, so a failure to get it is none of the verb's. */
async function showProgress(session: Session, done: AbortSignal): Promise<void> {
  const status = await session.call(routes.adminStatus, { signal: done }).catch(() => undefined);
  if (typeof status?.verifying === 'number')
    session.terminal.progress(`verifying: ${percentOf(status.verifying, status.position)}`, PROGRESS_SPACING_MS);
}

export const verify = verb({
  name: 'verify',
  route: routes.verify,
  examples: ['admin verify'],
  async run(session) {
    const result = await meanwhile(session.call(routes.verify), POLL_MS, (done) => showProgress(session, done));
    session.show(result, verdict);
    if (!result.ok) session.status = 1;
  },
});
