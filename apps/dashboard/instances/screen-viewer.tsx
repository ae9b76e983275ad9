import RFB from '@novnc/novnc';
import { type KeyboardEvent, type ReactNode, type RefObject, useEffect, useRef, useState } from 'react';
import { routes } from '#libs/contract';
import { toned } from '#libs/notation';
import { Action } from '../parts/action';
import { LinesField } from '../parts/form';
import { State } from '../parts/marks';
import { useSession } from '../session/session';

const RETRY_MS = 1500;
const CONTROL_KEYS = { ControlLeft: 0xffe3, ControlRight: 0xffe4 };

/** Connects again after each break, until the function that it gives is called. It tells of each viewer, or why there is none. */
function watch(parent: HTMLElement, attach: () => WebSocket, tell: (viewer: RFB | string) => void): () => void {
  const done = new AbortController();
  const { signal } = done;
  let viewer: RFB | undefined;
  let retry: number | undefined;

  function connect(): void {
    const socket = attach();
    const onClose = ({ reason }: CloseEvent): void => {
      viewer = undefined;
      tell(`${reason || 'the connection was lost'}; trying again`);
      retry = window.setTimeout(connect, RETRY_MS);
    };
    const made = (viewer = new RFB(parent, socket));
    made.background = 'none';
    made.addEventListener('connect', () => tell(made), { signal });
    socket.addEventListener('close', onClose, { signal });
  }

  connect();
  return () => {
    done.abort();
    clearTimeout(retry);
    viewer?.disconnect();
  };
}

const TypeText = ({ id, project }: Props): ReactNode => (
  <Action
    route={routes.keys}
    label="Type text"
    question="Type on the guest's keyboard"
    request={(values) => ({ ref: id, query: { project }, body: { text: values.verbatim('text') } })}
  >
    <LinesField name="text" label="Text" hint="Paste it here. The guest must have a US layout." data-first-focus="" />
  </Action>
);

type Props = Readonly<{ id: string; project: string }>;

function useViewer({ id, project }: Props, frame: RefObject<HTMLElement | null>, isFitted: boolean): RFB | string {
  const { client } = useSession();
  const [viewer, setViewer] = useState<RFB | string>('connecting');
  useEffect(() => {
    const attach = (): WebSocket => client.attach(routes.screen, { ref: id, query: { project } });
    return frame.current ? watch(frame.current, attach, setViewer) : undefined;
  }, [client, id, project, frame]);
  useEffect(() => {
    if (typeof viewer === 'string') return;
    Object.assign(viewer, { scaleViewport: isFitted });
    viewer.focus({ preventScroll: true });
  }, [viewer, isFitted]);
  return viewer;
}

export default function ScreenViewer(props: Props): ReactNode {
  const frame = useRef<HTMLDivElement>(null);
  const exit = useRef<HTMLDivElement>(null);
  const [isFitted, setFitted] = useState(true);
  const status = useViewer(props, frame, isFitted);
  const viewer = typeof status === 'string' ? undefined : status;

  /** The guest gets every key, Tab too, but for the one that leads back out. It must not be left with Ctrl down. */
  function onKeyDown(event: KeyboardEvent): void {
    if (!(event.ctrlKey && event.key === ']')) return;
    event.stopPropagation();
    for (const [code, keysym] of Object.entries(CONTROL_KEYS)) viewer?.sendKey(keysym, code, false);
    exit.current?.focus();
  }

  const fillScreen = (): void => void frame.current?.requestFullscreen().then(() => viewer?.focus());

  return (
    <>
      <div className="screen" ref={frame} onKeyDownCapture={onKeyDown} />
      <div className="spread" ref={exit} tabIndex={-1}>
        <span role="status">
          <State is={typeof status === 'string' ? toned('busy', status) : toned('good', 'connected')} />
        </span>
        <span className="quiet">
          <kbd>Ctrl</kbd>+<kbd>]</kbd> gives the keyboard back to the page.
        </span>
        <div className="buttons">
          <TypeText {...props} />
          <button onClick={() => viewer?.sendCtrlAltDel()}>Ctrl-Alt-Del</button>
          <button onClick={() => setFitted(!isFitted)}>{isFitted ? 'Actual size' : 'Fit to page'}</button>
          <button onClick={fillScreen}>Full screen</button>
        </div>
      </div>
    </>
  );
}
