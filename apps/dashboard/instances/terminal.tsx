import '@xterm/xterm/css/xterm.css';
import { FitAddon } from '@xterm/addon-fit';
import { Terminal as Xterm } from '@xterm/xterm';
import { type ReactNode, useEffect, useRef, useState } from 'react';
import { routes } from '#libs/contract';
import { toned } from '#libs/notation';
import { State } from '../parts/marks';
import { useSession } from '../session/session';

const RETRY_MS = 1500;

/** xterm.js makes style sheets as it opens, and has no way to give them the nonce that the page's policy asks for. */
function withStyleNonces(open: () => void): void {
  const nonce = document.querySelector<HTMLElement>('meta[name=style-nonce]')?.nonce;
  const create = document.createElement.bind(document);
  const createElement = (tag: string): HTMLElement => Object.assign(create(tag), tag === 'style' && { nonce });
  Object.assign(document, { createElement });
  try {
    open();
  } finally {
    Reflect.deleteProperty(document, 'createElement');
  }
}

/** The guest gets every key, Tab too, but for the one that leads back out. */
function openScreen(parent: HTMLElement, leave: () => void): Xterm {
  const screen = new Xterm({
    cursorBlink: false,
    fontFamily: getComputedStyle(parent).fontFamily,
    fontSize: 13,
    scrollback: 5000,
    theme: { background: '#0d1017', foreground: '#dde2ec' },
  });
  screen.attachCustomKeyEventHandler((event) => {
    if (!(event.ctrlKey && event.key === ']')) return true;
    leave();
    return false;
  });
  withStyleNonces(() => screen.open(parent));
  return screen;
}

/** Attaches again after each break, until the function that it gives is called. A host replays the newest output. */
function relay(screen: Xterm, attach: () => WebSocket, tell: (trouble: string | null) => void): () => void {
  const done = new AbortController();
  const { signal } = done;
  let socket: WebSocket;
  let retry: number | undefined;

  function connect(): void {
    socket = attach();
    const onOpen = (): void => {
      screen.reset();
      tell(null);
    };
    const onClose = ({ reason }: CloseEvent): void => {
      tell(`${reason || 'the connection was lost'}; trying again`);
      retry = window.setTimeout(connect, RETRY_MS);
    };
    const onOutput = ({ data }: MessageEvent<ArrayBuffer>): void => screen.write(new Uint8Array(data));
    socket.addEventListener('open', onOpen, { signal });
    socket.addEventListener('close', onClose, { signal });
    socket.addEventListener('message', onOutput, { signal });
  }

  screen.onData((typed) => socket.readyState === WebSocket.OPEN && socket.send(new TextEncoder().encode(typed)));
  connect();
  return () => {
    done.abort();
    clearTimeout(retry);
    socket.close();
  };
}

export default function Terminal({ id, project }: Readonly<{ id: string; project: string }>): ReactNode {
  const { client } = useSession();
  const [trouble, setTrouble] = useState<string | null>('connecting');
  const frame = useRef<HTMLDivElement>(null);
  const exit = useRef<HTMLDivElement>(null);

  useEffect(() => {
    if (!frame.current) return undefined;
    const screen = openScreen(frame.current, () => exit.current?.focus());
    const fitter = new FitAddon();
    screen.loadAddon(fitter);
    const resizes = new ResizeObserver(() => fitter.fit());
    resizes.observe(frame.current);
    const stop = relay(screen, () => client.attach(routes.console, { ref: id, query: { project } }), setTrouble);
    screen.focus();
    return () => {
      stop();
      resizes.disconnect();
      screen.dispose();
    };
  }, [client, id, project]);

  return (
    <>
      <div className="console">
        <div ref={frame} />
      </div>
      <div className="spread" ref={exit} tabIndex={-1}>
        <span role="status">
          <State is={trouble === null ? toned('good', 'connected') : toned('busy', trouble)} />
        </span>
        <span className="quiet">
          Its serial console. <kbd>Ctrl</kbd>+<kbd>]</kbd> gives the keyboard back to the page.
        </span>
      </div>
    </>
  );
}
