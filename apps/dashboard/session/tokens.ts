// A token is kept for as long as its tab lives, and is never written where it would outlast the browser. A new tab asks
// those that are open.

const KEY = 'drover.token';
const HANDOVER_MS = 100;

type Message = Readonly<{ says: 'anybody?' } | { says: 'signed in'; token: string } | { says: 'signed out' }>;

const tabs = new BroadcastChannel('drover');

const tell = (message: Message): void => tabs.postMessage(message);

function listen(hear: (message: Message) => void): () => void {
  const listener = ({ data }: MessageEvent<Message>): void => hear(data);
  tabs.addEventListener('message', listener);
  return () => tabs.removeEventListener('message', listener);
}

listen(({ says }) => {
  const token = sessionStorage.getItem(KEY);
  if (says === 'anybody?' && token !== null) tell({ says: 'signed in', token });
});

export const fitsInHeader = (token: string): boolean => /^[!-~]+$/.test(token);

export const keepToken = (token: string): void => sessionStorage.setItem(KEY, token);

export const dropToken = (): void => sessionStorage.removeItem(KEY);

export const signOutOtherTabs = (): void => tell({ says: 'signed out' });

export const onSignOutElsewhere = (react: () => void): (() => void) =>
  listen(({ says }) => says === 'signed out' && react());

/** `drover dashboard` puts a ticket for it after the "#", which a browser sends nowhere. */
export function takeTokenFromLink(): string | null {
  const token = new URLSearchParams(location.hash.slice(1)).get('token');
  if (token !== null) history.replaceState(history.state, '', location.pathname + location.search);
  return token;
}

export async function findToken(): Promise<string | null> {
  return (
    takeTokenFromLink() ??
    sessionStorage.getItem(KEY) ??
    new Promise((resolve) => {
      const stop = listen((message) => message.says === 'signed in' && resolve(message.token));
      tell({ says: 'anybody?' });
      setTimeout(() => {
        stop();
        resolve(null);
      }, HANDOVER_MS);
    })
  );
}
