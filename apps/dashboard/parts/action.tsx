import { type ReactNode, useState } from 'react';
import { useNavigate } from 'react-router';
import type { CallOptions } from '#libs/client/browser';
import type { ResponseOf, Route } from '#libs/contract';
import { useMay, useSession } from '../session/session';
import { useScope } from '../shell/scope';
import { Dialog, Report } from './dialog';
import { Form, Values } from './form';
import { Notice } from './page';
import { messageOf } from './refusal';

type Told = Readonly<{ title: string; children: ReactNode }>;

type Props<R extends Route> = Readonly<{
  route: R;
  label: string;
  look?: 'primary' | 'destructive';
  /** With this it asks before it acts, in a dialog that has the children as its fields. */
  question?: string;
  /** What will happen. */
  effect?: string;
  /** For many fields, which are then set side by side. */
  isWide?: boolean;
  request: (values: Values) => CallOptions<R>;
  /** What to show of the answer. The page forgets it once that is closed. */
  report?: (answer: ResponseOf<R>) => Told;
  /** The page to go to afterwards, if this one's subject is then gone or there is a new one. */
  leavesFor?: string | ((answer: ResponseOf<R>) => string);
  children?: ReactNode;
}>;

/** Whether a change is on offer: the role may make it, and the page is not in the past. */
export function useOffers(): (route: Route) => boolean {
  const may = useMay();
  const { at } = useScope();
  return (route) => at === undefined && may(route);
}

/** A button that changes something. Every change goes through here, or through a form of its own. */
export function Action<R extends Route>(props: Props<R>): ReactNode {
  const { route, label, look, question, effect, isWide, request, report, leavesFor, children } = props;
  const { linkTo } = useScope();
  const navigate = useNavigate();
  const { client, live } = useSession();
  const [phase, setPhase] = useState<'idle' | 'asking' | 'sending' | Told>('idle');
  const rest = (): void => setPhase('idle');
  if (!useOffers()(route)) return null;

  async function perform(values: Values): Promise<void> {
    const answer = await client.call(route, request(values));
    if (leavesFor) await navigate(linkTo(typeof leavesFor === 'string' ? leavesFor : leavesFor(answer)));
    setPhase(report?.(answer) ?? 'idle');
    await live.refresh();
  }

  function refuse(error: unknown): void {
    setPhase({ title: `Could not ${label.toLowerCase()}`, children: <Notice tone="bad">{messageOf(error)}</Notice> });
  }

  function press(): void {
    if (phase !== 'idle') return;
    setPhase(question === undefined ? 'sending' : 'asking');
    if (question === undefined) perform(new Values()).catch(refuse);
  }

  return (
    <>
      <button
        className={look === 'destructive' ? 'wary' : look}
        title={route.summary}
        aria-disabled={phase === 'sending'}
        onClick={press}
      >
        {label}
      </button>
      {phase === 'asking' && (
        <Dialog title={question ?? label} isWide={isWide} onClose={rest}>
          {effect && <p>{effect}</p>}
          <Form submit={label} isDestructive={look === 'destructive'} send={perform} cancel={rest}>
            {children}
          </Form>
        </Dialog>
      )}
      {typeof phase === 'object' && <Report {...phase} onClose={rest} />}
    </>
  );
}
