// The small things that views show again and again.
import type { ReactNode } from 'react';
import { age, type Condition, type Tone } from '#libs/notation';

const COUNT = new Intl.NumberFormat('en');

const NEARLY_FULL = 0.9;

export const count = (amount: number): string => COUNT.format(amount);

export const counted = (amount: number, noun: string): string => `${count(amount)} ${noun}${amount === 1 ? '' : 's'}`;

/** Setting up `Intl.DateTimeFormat` would delay the page by a tenth of a second on a slow machine. */
export function localTime(time: string): string {
  const date = new Date(time);
  const shifted = new Date(date.getTime() - date.getTimezoneOffset() * 60_000);
  return shifted.toISOString().slice(0, 19).replace('T', ' ');
}

export const Time = ({ of }: Readonly<{ of: string }>): ReactNode => (
  <time dateTime={of} title={Date.parse(of) > Date.now() ? of : `${of}, ${age(of)} ago`}>
    {localTime(of)}
  </time>
);

export const TimeOrNever = ({ of }: Readonly<{ of: string | null }>): ReactNode => (of ? <Time of={of} /> : 'never');

/** The gateway's advice has its commands in backticks. */
export const withCommands = (text: string): ReactNode =>
  text.split(/`(drover [^`]+)`/).map((part, index) => (index % 2 === 0 ? part : <code key={index}>{part}</code>));

export const linesOf = (texts: readonly string[]): ReactNode => texts.map((text) => <div key={text}>{text}</div>);

export const State = ({ is, note }: Readonly<{ is: Condition; note?: string }>): ReactNode => (
  <span className="state" data-tone={is.tone}>
    {is.text}
    {note && <span className="quiet"> {note}</span>}
  </span>
);

export const Tags = ({ of }: Readonly<{ of: Readonly<Record<string, string>> }>): ReactNode =>
  Object.entries(of).map(([key, value]) => (
    <span key={key} className="tag">
      {key}={value}
    </span>
  ));

export const tagsOf = (labels: Readonly<Record<string, string>>): ReactNode =>
  Object.keys(labels).length > 0 && <Tags of={labels} />;

type BarProps = Readonly<{ label: string; value: number; of: number }>;

export const Bar = ({
  label,
  value,
  of,
  role,
  tone,
}: BarProps & Readonly<{ role: string; tone?: Tone }>): ReactNode => (
  <div className="bar" role={role} aria-label={label} aria-valuenow={value} aria-valuemin={0} aria-valuemax={of}>
    <div data-tone={tone} style={{ width: `${of > 0 ? Math.min(100, (100 * value) / of) : 0}%` }} />
  </div>
);

/** How much of something is taken. */
export const Meter = (props: BarProps): ReactNode => (
  <Bar {...props} role="meter" tone={props.value > NEARLY_FULL * props.of ? 'busy' : undefined} />
);

/** How far some work has come. */
export const Progress = (props: BarProps & Readonly<{ tone: Tone; children: ReactNode }>): ReactNode => (
  <div className="card progress">
    <div className="spread">{props.children}</div>
    <Bar {...props} role="progressbar" />
  </div>
);
