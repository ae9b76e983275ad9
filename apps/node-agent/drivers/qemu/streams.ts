// What a host does with each kind of stream that a gateway opens.
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import type { HostEnd } from '#libs/byte-stream';
import type { PurposeOf, StreamPurpose } from '#libs/control';
import { encodeResult, execWithInput, pull, push, serveConsole } from '../../guest-channel';
import type { Guest, GuestHost } from './guest/guest';
import type { LaunchParts } from './guest/launch';
import { pressKeys, serveScreen } from './guest/screen';
import type { HostFolders } from './trim-logs';

export type StreamParts = Readonly<{
  /** Throws unless the run is live on this host. */
  guest: (run: string) => Guest;
  host: GuestHost & LaunchParts & HostFolders;
}>;

type Name = StreamPurpose['purpose'];

/** The gateway gets what it returns, as JSON, or the message of what it throws. */
type Handler<N extends Name> = (purpose: PurposeOf<N>, stream: HostEnd, parts: StreamParts) => Promise<unknown>;

const HANDLERS: { readonly [N in Name]: Handler<N> } = {
  echo: (_purpose, stream) => pipeline(stream, stream),
  'import-file': (purpose, stream, { host }) => host.storage.imports.receive(purpose, stream),
  'import-state': (purpose, _stream, { host }) => host.storage.imports.state(purpose),
  push: (purpose, stream, { guest }) => push(guest(purpose.run).channel.agent, purpose, stream),
  pull: (purpose, stream, { guest }) => pull(guest(purpose.run).channel.agent, purpose, stream),
  exec: async (purpose, stream, { guest }) => {
    const input = await buffer(stream.iterator({ destroyOnReturn: false }));
    return encodeResult(await execWithInput(guest(purpose.run).channel.agent, purpose, input));
  },
  console: ({ run, cursor }, stream, { guest, host }) => {
    const { record, channel } = guest(run);
    return serveConsole(stream, channel.console, host.consoles, host.storage.consoleLogOf(record), cursor);
  },
  screen: ({ run }, stream, { guest }) => serveScreen(guest(run), stream),
  keys: ({ run, presses }, stream, { guest }) => pressKeys(guest(run), presses, stream),
};

export const handleStream = <N extends Name>(
  purpose: PurposeOf<N> & Readonly<{ purpose: N }>,
  stream: HostEnd,
  parts: StreamParts,
): Promise<unknown> => HANDLERS[purpose.purpose](purpose, stream, parts);
