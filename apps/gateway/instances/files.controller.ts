import { Readable } from 'node:stream';
import { Controller, StreamableFile } from '@nestjs/common';
import { type GatewayEnd, StreamLost, StreamRefused } from '#libs/byte-stream';
import { type GuestFileView, HEADERS, routes } from '#libs/contract';
import { pullStateSchema, type PushState, pushStateSchema, type StreamPurpose } from '#libs/control';
import { type Instance, type Run } from '#libs/domain';
import { bodyChunks } from '../http/chunks';
import { type Exchange, hangUpSignal, In, type Input, Serve } from '../http/serve';
import { ClusterReader } from '../shared/cluster-reader';
import { HostStreams } from '../shared/host-streams';
import { executingRunOf } from './executing-run';
import { InstanceWaits } from './instance-waits';
import { Unconfirmed } from './unconfirmed';

/** A host sees its guest leave before this gateway does. */
const NEWS_MS = 5000;

const octal = (mode: number): string => mode.toString(8).padStart(3, '0');

/** Streams to whichever host has a guest, one after another. */
type Follower = Readonly<{
  open(purposeFor: (run: string) => StreamPurpose): Promise<GatewayEnd>;
  /** Throws the error of the latest stream again, unless the guest has migrated. */
  follow(error: unknown): Promise<void>;
}>;

/** Files go between the caller and the guest a piece at a time, and none is kept on the way. */
@Controller()
export class FilesController {
  constructor(
    private readonly reader: ClusterReader,
    private readonly streams: HostStreams,
    private readonly waits: InstanceWaits,
  ) {}

  @Serve(routes.pushFile)
  async push(@In() input: Input<typeof routes.pushFile>): Promise<GuestFileView> {
    const { path, name } = input.query;
    const mode = input.query.mode === undefined ? undefined : Number.parseInt(input.query.mode, 8);
    try {
      const guest = this.followerOf(await this.reader.instance(input), 'take a file', input);
      const body = new Unconfirmed(bodyChunks(input.body));
      for (let resume: PushState | undefined; ;) {
        const stream = await guest.open((run) => ({ purpose: 'push', run, path, name, mode, resume }));
        try {
          const { target, doneBytes } = await send(body, stream);
          return { path: target.path, sizeBytes: doneBytes, mode: octal(target.mode) };
        } catch (error) {
          stream.destroy();
          await guest.follow(error);
          resume = await stream.announcement(pushStateSchema).catch(() => resume);
        }
      }
    } finally {
      // A caller that cannot send hears no answer.
      input.body?.resume();
    }
  }

  /** It has no `Content-Length`, as a file may grow meanwhile, and those of /proc and /sys tell no true size. */
  @Serve(routes.pullFile)
  async pull(@In() input: Input<typeof routes.pullFile>): Promise<StreamableFile> {
    const guest = this.followerOf(await this.reader.instance(input), 'give a file', input);
    const pieces = receive(guest, input.query.path, ({ mode, sizeBytes }) => {
      input.reply.header(HEADERS.fileSize, sizeBytes);
      if (mode !== undefined) input.reply.header(HEADERS.fileMode, octal(mode));
    });
    const first = await pieces.next();
    const body = Readable.from(pieces, { objectMode: false });
    if (!first.done) body.unshift(first.value);
    input.reply.header('cache-control', 'no-store').header('x-content-type-options', 'nosniff');
    return new StreamableFile(body, { type: 'application/octet-stream', disposition: 'attachment' });
  }

  private followerOf(instance: Instance, action: string, exchange: Exchange): Follower {
    let run = executingRunOf(instance, action);
    const hangUp = hangUpSignal(exchange);
    const hasLeft = ({ run: now, migration }: Instance): boolean => now?.id !== run.id || !migration;
    const isSameBoot = (now: Run): boolean => now.id !== run.id && now.runningSince === run.runningSince;
    return {
      open: async (purposeFor) => {
        const stream = await this.streams.open(run.host, purposeFor(run.id), exchange.request);
        if (hangUp.aborted) stream.destroy();
        hangUp.addEventListener('abort', () => stream.destroy());
        return stream;
      },
      follow: async (error) => {
        if (!(error instanceof StreamRefused || error instanceof StreamLost)) throw error;
        const { run: now } = await this.waits.until(instance, hasLeft, NEWS_MS, hangUp);
        if (!now || !isSameBoot(now) || hangUp.aborted) throw error;
        run = now;
      },
    };
  }
}

async function send(body: Unconfirmed, stream: GatewayEnd): Promise<PushState> {
  const doneBytes = async (): Promise<number> => (await stream.announcement(pushStateSchema)).doneBytes;
  for await (const chunk of body.from(await doneBytes())) {
    // What the host has said of it comes first: the write only tells that the stream has gone.
    await stream.send(chunk).catch(() => stream.result(pushStateSchema));
    body.confirm(await doneBytes());
  }
  stream.end();
  return stream.result(pushStateSchema);
}

async function* receive(
  guest: Follower,
  path: string,
  onOpen: (file: Readonly<{ mode?: number | undefined; sizeBytes: number }>) => void,
): AsyncGenerator<Buffer> {
  for (let resume: Extract<StreamPurpose, { purpose: 'pull' }>['resume']; ;) {
    const stream = await guest.open((run) => ({ purpose: 'pull', run, path, resume }));
    try {
      const state = await stream.announcement(pullStateSchema);
      if (!resume) onOpen(state);
      resume ??= { ...state, doneBytes: 0 };
      for await (const piece of stream as AsyncIterable<Buffer>) {
        resume.doneBytes += piece.length;
        yield piece;
      }
      return;
    } catch (error) {
      await guest.follow(error);
    } finally {
      stream.destroy();
    }
  }
}
