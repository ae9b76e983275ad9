// A form's fields have the names of its request's fields, so that a refusal finds the one that it is about.
import { type ComponentProps, createContext, type ReactNode, type SyntheticEvent, use, useId, useState } from 'react';
import { UsageError } from '#libs/notation';
import { Notice } from './page';
import { besideField, FieldError, fieldOf, messageOf } from './refusal';

export class Values {
  constructor(
    private readonly data = new FormData(),
    private readonly touched: ReadonlySet<string> = new Set(),
  ) {}

  /** A field that was left alone has its value from when the form opened, and would undo a change made since. */
  onlyTouched<T extends object>(request: T): Partial<T> {
    const kept: Partial<T> = {};
    for (const name in request) if (this.touched.has(name)) kept[name] = request[name];
    return kept;
  }

  /** As it was typed. A field that is blank gives nothing. */
  verbatim(name: string): string | undefined {
    const value = this.data.get(name);
    return typeof value === 'string' && value.trim() !== '' ? value : undefined;
  }

  text(name: string): string | undefined {
    return this.verbatim(name)?.trim();
  }

  files(name: string): File[] {
    return this.data.getAll(name).filter((value) => value instanceof File);
  }

  choice<Choice extends string>(name: string, choices: readonly Choice[]): Choice | undefined {
    return choices.find((choice) => choice === this.text(name));
  }

  flag(name: string): boolean {
    return this.data.has(name);
  }

  number(name: string): number | undefined {
    return this.parsed(name, Number);
  }

  parsed<T>(name: string, parse: (text: string) => T): T | undefined {
    const text = this.text(name);
    try {
      return text === undefined ? undefined : parse(text);
    } catch (error) {
      throw error instanceof UsageError ? new FieldError(name, error.message) : error;
    }
  }

  list<T>(name: string, parse: (text: string) => T, between: RegExp): T[] | undefined {
    return this.parsed(name, (text) =>
      text.split(between).flatMap((item) => (item.trim() ? [parse(item.trim())] : [])),
    );
  }
}

type Refusal = Readonly<{ field: string | undefined; message: string }>;

const RefusalContext = createContext<Refusal | undefined>(undefined);

type FormProps = Readonly<{
  submit: string;
  isDestructive?: boolean;
  send: (values: Values) => Promise<unknown>;
  cancel?: () => void;
  children?: ReactNode;
}>;

export function Form({ submit, isDestructive, send, cancel, children }: FormProps): ReactNode {
  const [refusal, setRefusal] = useState<Refusal>();
  const [isSending, setSending] = useState(false);
  const [touched] = useState(() => new Set<string>());

  function refuse(form: HTMLFormElement, error: unknown): void {
    const control = form.elements.namedItem(fieldOf(error) ?? '');
    setRefusal({ field: control ? fieldOf(error) : undefined, message: messageOf(error) });
    if (!(control instanceof HTMLElement)) return;
    control.closest('details')?.setAttribute('open', '');
    control.focus();
  }

  async function onSubmit(event: SyntheticEvent<HTMLFormElement>): Promise<void> {
    const form = event.currentTarget;
    event.preventDefault();
    if (isSending) return;
    setSending(true);
    setRefusal(undefined);
    try {
      await send(new Values(new FormData(form), touched));
    } catch (error) {
      refuse(form, error);
    }
    setSending(false);
  }

  return (
    <form onSubmit={(event) => void onSubmit(event)} onChange={({ target }) => touched.add(target.name)}>
      <RefusalContext value={refusal}>{children}</RefusalContext>
      {refusal && refusal.field === undefined && <Notice tone="bad">{refusal.message}</Notice>}
      <div className="buttons">
        {cancel && (
          // Enter in a field sends the form, so a stray Enter must not find the focus in one.
          <button type="button" onClick={cancel} data-first-focus={isDestructive ? '' : undefined}>
            Cancel
          </button>
        )}
        <button className={isDestructive ? 'destructive' : 'primary'} aria-disabled={isSending}>
          {submit}
        </button>
      </div>
    </form>
  );
}

type FieldProps = Readonly<{ name: string; label: string; hint?: string }>;
type Wiring = Readonly<{ id: string; name: string; 'aria-invalid': boolean; 'aria-describedby': string }>;

function Field(props: FieldProps & Readonly<{ kind?: string; control: (wiring: Wiring) => ReactNode }>): ReactNode {
  const { name, label, hint, kind = '', control } = props;
  const id = useId();
  const refusal = use(RefusalContext);
  const message = refusal?.field === name ? besideField(refusal.message, name) : undefined;
  return (
    <div className={`field ${kind}`}>
      <label htmlFor={id}>{label}</label>
      {control({ id, name, 'aria-invalid': message !== undefined, 'aria-describedby': `${id}note` })}
      <p id={`${id}note`} key={message} className={message ? 'refusal' : 'quiet'} role={message && 'alert'}>
        {message ?? hint}
      </p>
    </div>
  );
}

export const TextField = ({ name, label, hint, ...rest }: FieldProps & ComponentProps<'input'>): ReactNode => (
  <Field
    {...{ name, label, hint }}
    control={(wiring) => <input autoComplete="off" autoCapitalize="off" spellCheck={false} {...rest} {...wiring} />}
  />
);

export const LinesField = ({ name, label, hint, ...rest }: FieldProps & ComponentProps<'textarea'>): ReactNode => (
  <Field
    {...{ name, label, hint }}
    kind="whole"
    control={(wiring) => <textarea rows={3} spellCheck={false} {...rest} {...wiring} />}
  />
);

export const ChoiceField = ({ name, label, hint, ...rest }: FieldProps & ComponentProps<'select'>): ReactNode => (
  <Field {...{ name, label, hint }} control={(wiring) => <select {...rest} {...wiring} />} />
);

export const FlagField = ({ name, label, hint, ...rest }: FieldProps & ComponentProps<'input'>): ReactNode => (
  <Field {...{ name, label, hint }} kind="flag" control={(wiring) => <input type="checkbox" {...rest} {...wiring} />} />
);
