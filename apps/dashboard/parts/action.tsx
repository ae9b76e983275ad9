import { type ReactNode, useState } from 'react';
import type { BrowserClient, CallOptions } from '#libs/client/browser';
import type { groupActionRoute, hostActionRoute, instanceActionRoute, Route } from '#libs/contract';
import { useMay, useSession } from '../session/session';
import { useScope } from '../shell/scope';
import { CloseButton, Dialog } from './dialog';
import { Form, Values } from './form';
import { Notice } from './page';
import { messageOf } from './refusal';

type Props = Readonly<{
  route: Route;
  label: string;
  look?: 'primary' | 'destructive';
  /** With this it asks before it acts, in a dialog that has the children as its fields. */
  question?: string;
  /** What will happen. */
  effect?: string;
  send: (client: BrowserClient, values: Values) => Promise<unknown>;
  children?: ReactNode;
}>;

/** Whether a change is on offer: the role may make it, and the page is not in the past. */
export function useOffers(): (route: Route) => boolean {
  const may = useMay();
  const { at } = useScope();
  return (route) => at === undefined && may(route);
}

/** A button that changes something. Every change goes through here, or through a form of its own. */
export function Action({ route, label, look, question, effect, send, children }: Props): ReactNode {
  const { client, live } = useSession();
  const [phase, setPhase] = useState<'idle' | 'asking' | 'sending' | Readonly<{ refusal: string }>>('idle');
  const rest = (): void => setPhase('idle');
  if (!useOffers()(route)) return null;

  async function perform(values: Values): Promise<void> {
    await send(client, values);
    rest();
    await live.refresh();
  }

  function press(): void {
    if (phase !== 'idle') return;
    setPhase(question === undefined ? 'sending' : 'asking');
    if (question === undefined)
      perform(new Values()).catch((error: unknown) => setPhase({ refusal: messageOf(error) }));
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
        <Dialog title={question ?? label} onClose={rest}>
          {effect && <p>{effect}</p>}
          <Form submit={label} isDestructive={look === 'destructive'} send={perform} cancel={rest}>
            {children}
          </Form>
        </Dialog>
      )}
      {typeof phase === 'object' && (
        <Dialog title={`Could not ${label.toLowerCase()}`} onClose={rest}>
          <Notice tone="bad">{phase.refusal}</Notice>
          <CloseButton close={rest} />
        </Dialog>
      )}
    </>
  );
}

type VerbRoute = ReturnType<typeof instanceActionRoute | typeof hostActionRoute | typeof groupActionRoute>;

type VerbProps = Omit<Props, 'route' | 'send'> &
  Readonly<{
    route: VerbRoute;
    address: Pick<CallOptions<VerbRoute>, 'ref' | 'query'>;
    body?: (values: Values) => object;
  }>;

/** The button for a row of one of the contract's tables of actions. */
export const Verb = ({ route, address, body, ...rest }: VerbProps): ReactNode => (
  <Action route={route} send={(client, values) => client.call(route, { ...address, body: body?.(values) })} {...rest} />
);
