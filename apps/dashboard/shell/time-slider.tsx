import { History } from 'lucide-react';
import { type ReactNode, useRef, useState } from 'react';
import { routes } from '#libs/contract';
import { age } from '#libs/notation';
import { findMoment, useCall, useMoment } from '../live/reads';
import { Dialog } from '../parts/dialog';
import { Form, TextField, type Values } from '../parts/form';
import { localTime } from '../parts/marks';
import { messageOf } from '../parts/refusal';
import { useSession } from '../session/session';
import { useScope, useSearch } from './scope';

/** The gateway makes each moment anew, so it is asked only once the thumb has slowed down. */
const SETTLE_MS = 120;

function Jump(): ReactNode {
  const { client } = useSession();
  const [, set] = useSearch();
  const [isOpen, setOpen] = useState(false);
  const close = (): void => setOpen(false);

  async function send(values: Values): Promise<void> {
    set({ at: (await findMoment(client, new Date(values.text('at') ?? '').toISOString()))?.time });
    close();
  }

  return (
    <>
      <button onClick={() => setOpen(true)}>
        <History />
        Go to a time
      </button>
      {isOpen && (
        <Dialog title="Go to a time" onClose={close}>
          <Form submit="Go" send={send} cancel={close}>
            <TextField name="at" label="In your own time zone" type="datetime-local" step={1} required />
          </Form>
        </Dialog>
      )}
    </>
  );
}

/** Gives where the thumb is held until it has settled, and the function that moves it. */
function useThumb(
  onSettled: (position: number) => void,
): readonly [held: number | undefined, move: (position: number) => void] {
  const [held, setHeld] = useState<number>();
  const settling = useRef<number>(undefined);

  function move(position: number): void {
    setHeld(position);
    clearTimeout(settling.current);
    settling.current = window.setTimeout(() => {
      onSettled(position);
      setHeld(undefined);
    }, SETTLE_MS);
  }

  return [held, move];
}

/** It runs along the log and not along the clock, so a busy second is as easy to stop in as a quiet week. */
export function TimeSlider({ isLinked }: Readonly<{ isLinked: boolean }>): ReactNode {
  const { at } = useScope();
  const [, set] = useSearch();
  const head = useCall(routes.getCluster).data?.position ?? 1;
  const { data: moment, error } = useMoment();
  const [held, move] = useThumb((position) => set({ at: position < head ? String(position) : undefined }));
  const slider = useRef<HTMLInputElement>(null);

  /** Its button goes away, and would take the keyboard's place with it. */
  function comeBack(): void {
    set({ at: undefined });
    slider.current?.focus();
  }

  const position = at === undefined ? head : /^\d+$/.test(at) ? Number(at) : (moment?.position ?? head);
  const when = error ? messageOf(error) : moment ? `${localTime(moment.time)}, ${age(moment.time)} ago` : '';
  return (
    <footer className="time">
      <div className="when" role="status">
        {at === undefined ? (
          <span className="state" data-tone={isLinked ? 'good' : 'bad'}>
            {isLinked ? 'Live' : 'Offline'} <span className="quiet">Slide back to see the past</span>
          </span>
        ) : (
          <>
            <strong>The past</strong> {when}
          </>
        )}
      </div>
      <input
        ref={slider}
        type="range"
        aria-label="Time"
        aria-valuetext={at === undefined ? 'now' : `position ${position}, ${when}`}
        min={1}
        max={head}
        value={held ?? position}
        onChange={({ target }) => move(target.valueAsNumber)}
      />
      <div className="buttons">
        {at !== undefined && (
          <button className="primary" onClick={comeBack}>
            Back to now
          </button>
        )}
        <Jump />
      </div>
    </footer>
  );
}
