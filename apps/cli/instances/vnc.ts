// A port on loopback that leads to a guest's screen. Whoever connects acts with the user's token, so only that user's
// own programs are admitted. A web page in their browser is one of those, but it can send only HTTP, and the gateway
// hangs up on whatever does not begin as RFB.
import { once } from 'node:events';
import { createServer, type Server, type Socket } from 'node:net';
import { pipeline } from 'node:stream/promises';
import { createWebSocketStream, type WebSocket } from 'ws';
import { routes } from '#libs/contract';
import { codeOf, Failure, messageOf } from '#libs/runtime';
import type { Session } from '../core';
import { userOfPeer } from './peer-user';

const LOOPBACK = '127.0.0.1';
const USUAL_PORTS = Array.from({ length: 100 }, (_, display) => 5900 + display);
const MAX_VIEWERS = 16;
const ROOT = 0;

/** How a WebSocket ends when this end has closed it. */
const NO_CODE = 1005;

async function listen(server: Server, ports: readonly number[]): Promise<number> {
  for (const port of ports) {
    try {
      await once(server.listen(port, LOOPBACK), 'listening');
      const bound = server.address();
      return typeof bound === 'object' && bound ? bound.port : port;
    } catch (error) {
      if (codeOf(error) !== 'EADDRINUSE') throw new Failure(`Cannot listen on port ${port}: ${messageOf(error)}`);
    }
  }
  throw new Failure(`Port ${ports.join(' ').replace(/ .* /, ' to ')} is in use. Pass another --port.`);
}

/** Gives why the gateway ended it, unless the viewer did. */
async function relay(viewer: Socket, screen: WebSocket): Promise<string | undefined> {
  const closed = new Promise<readonly [number, Buffer]>((resolve) => screen.once('close', (...how) => resolve(how)));
  const stream = createWebSocketStream(screen);
  screen.resume();
  const left = new AbortController();
  viewer.once('end', () => left.abort()).once('error', () => left.abort());
  await pipeline(viewer, stream, viewer).catch(() => undefined);
  const [code, reason] = await closed;
  return String(reason) || (left.signal.aborted || code === NO_CODE ? undefined : 'the connection was lost');
}

export async function serveVnc(
  session: Session,
  { ref, port }: Readonly<{ ref: string; port: number | undefined }>,
): Promise<void> {
  if (process.platform !== 'linux')
    throw new Failure("Only on Linux can drover tell whose viewer connects. Use the dashboard's Screen tab.");
  const client = await session.client();
  // By id, since its name may pass to another instance while this runs.
  const { id } = await session.call(routes.getInstance, { ref });
  const attach = (): Promise<WebSocket> => client.attach(routes.screen, { ref: id });
  // A refusal belongs here, and not in a viewer that cannot show it.
  (await attach()).terminate();

  const serve = async (viewer: Socket): Promise<string> => {
    const user = await userOfPeer(viewer);
    if (user !== process.getuid?.() && user !== ROOT) return 'Refused a connection that is not from this user.';
    const reason = await relay(viewer, await attach());
    return reason === undefined ? 'A viewer has left.' : `A viewer was cut off: ${reason}.`;
  };
  const server = createServer({ noDelay: true }, (viewer) => {
    void serve(viewer.on('error', () => undefined))
      .catch((error: unknown) => `Refused a viewer: ${messageOf(error)}`)
      .then((outcome) => session.terminal.note(outcome))
      .finally(() => viewer.destroy());
  });
  server.maxConnections = MAX_VIEWERS;
  const bound = { address: LOOPBACK, port: await listen(server, port === undefined ? USUAL_PORTS : [port]) };
  session.show(bound, () => [`vnc://${LOOPBACK}:${bound.port}`]);
  session.terminal.note(`Open that in a viewer, as with \`vncviewer ${LOOPBACK}::${bound.port}\`. Ctrl-C ends it.`);
  await once(server, 'close');
}
