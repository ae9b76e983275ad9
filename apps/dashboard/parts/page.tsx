// What views are laid out with.
import { CircleAlert, CircleCheck, Info } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import type { Tone } from '#libs/notation';
import type { Read } from '../live/reads';
import { isRefusal, messageOf, sentence } from './refusal';

type Parent = Readonly<{ children?: ReactNode }>;

type PageProps = Parent & Readonly<{ title: string; above?: ReactNode; beside?: ReactNode; actions?: ReactNode }>;

export const Page = ({ title, above, beside, actions, children }: PageProps): ReactNode => (
  <>
    <title>{`${title} · drover`}</title>
    <div className="page-head">
      <div>
        {above && <div className="above">{above}</div>}
        <div className="titled">
          <h1>{title}</h1>
          {beside}
        </div>
      </div>
      <div className="buttons">{actions}</div>
    </div>
    {children}
  </>
);

export const Section = ({ title, beside, children }: Omit<PageProps, 'above' | 'actions'>): ReactNode => (
  <section>
    <div className="section-head">
      <h2>{title}</h2>
      {beside}
    </div>
    {children}
  </section>
);

export function Notice({ tone, children }: Parent & Readonly<{ tone: Tone }>): ReactNode {
  const Icon = tone === 'bad' ? CircleAlert : tone === 'good' ? CircleCheck : Info;
  return (
    <div className="notice" data-tone={tone} role={tone === 'bad' ? 'alert' : 'status'}>
      <Icon />
      <div>{typeof children === 'string' ? sentence(children) : children}</div>
    </div>
  );
}

type EmptyProps = Parent & Readonly<{ title: string; command?: string | false; action?: ReactNode }>;

export const Empty = ({ title, command, action, children }: EmptyProps): ReactNode => (
  <div className="empty">
    <strong>{title}</strong>
    {children && <p className="quiet">{children}</p>}
    {command && <code>{command}</code>}
    {action}
  </div>
);

export const Loading = (): ReactNode => (
  <p className="loading quiet" role="status">
    Loading…
  </p>
);

type LoadedProps<T> = Readonly<{ read: Read<T>; children: (data: T) => ReactNode }>;

/** Through an outage it goes on showing what it has. A refusal, such as of what is gone, takes its place. */
export function Loaded<T>({ read, children }: LoadedProps<T>): ReactNode {
  const { data, error, isFetching } = read;
  // A query forgets its error while it tries again, which would make the message blink.
  const [fault, setFault] = useState(error);
  if (error !== fault && (error !== null || !isFetching)) setFault(error);
  if (fault && (isRefusal(fault) || data === undefined)) return <Notice tone="bad">{messageOf(fault)}</Notice>;
  return data === undefined ? <Loading /> : children(data);
}

/** Those with no value are left out. */
export const Facts = ({ facts }: Readonly<{ facts: Readonly<Record<string, ReactNode>> }>): ReactNode => (
  <dl className="facts card">
    {Object.entries(facts)
      .filter(([, value]) => value === 0 || (Array.isArray(value) ? value.length > 0 : Boolean(value)))
      .map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
  </dl>
);

/** Text that may be long and wide, which the keyboard can scroll. */
export const Output = ({ label, children }: Readonly<{ label: string; children: string }>): ReactNode => (
  <pre className="output" tabIndex={0} role="group" aria-label={label}>
    {children}
  </pre>
);
