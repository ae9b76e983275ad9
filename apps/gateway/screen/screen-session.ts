// A VNC viewer of a guest's screen. The gateway is its server, and is itself a viewer of whichever QEMU has the guest.
import type { GatewayEnd } from '#libs/byte-stream';
import type { StreamPurpose } from '#libs/control';
import * as rfb from '#libs/rfb';
import { CLOSE, type Session, type Viewer } from '../console/viewer';
import type { WithPicture } from './picture-memory';

const GREETING_MS = 30_000;
const UPDATE_MS = 120_000;

export class ScreenSession implements Session {
  private readonly input = new rfb.ByteReader(this.viewer.messages());
  /** It is there once the viewer has been told of a first server. */
  private state: rfb.ViewerState | undefined;

  constructor(
    private readonly viewer: Viewer,
    private readonly withPicture: WithPicture,
  ) {}

  async serve(): Promise<void> {
    const { viewer } = this;
    const late = setTimeout(() => viewer.close(CLOSE.badInput, 'the viewer did not begin RFB'), GREETING_MS);
    try {
      await rfb.greetViewer(this.input, (bytes) => viewer.show(bytes)).finally(() => clearTimeout(late));
      await viewer.follow(this, this.takeInput());
    } catch (error) {
      if (error instanceof rfb.RfbError) viewer.close(CLOSE.badInput, error.message);
      else if (!(error instanceof rfb.EndOfInput)) throw error;
    }
  }

  purposeFor(run: string): StreamPurpose {
    return { purpose: 'screen', run };
  }

  async relay(stream: GatewayEnd, attached: () => void): Promise<void> {
    const output = new rfb.ByteReader(stream);
    const server = await rfb.greetServer(output, (bytes) => stream.send(bytes));
    const { toServer, toViewer } = this.state?.changeServer(server) ?? { toViewer: server.bytes };
    const state = (this.state ??= new rfb.ViewerState(server));
    if (toServer) stream.write(toServer);
    attached();
    if (toViewer.length > 0) await this.viewer.show(toViewer);
    for (;;) {
      await this.withPicture(async (hold) =>
        this.show(state.fromServer(await rfb.readServerMessage(output, () => state.format, hold))),
      );
    }
  }

  private async show(update: Buffer): Promise<void> {
    const late = setTimeout(() => this.viewer.close(CLOSE.failed, 'the viewer took no picture in time'), UPDATE_MS);
    await this.viewer.show(update).finally(() => clearTimeout(late));
  }

  private async takeInput(): Promise<void> {
    for (;;) {
      const message = await rfb.readClientMessage(this.input);
      await this.viewer.sendToGuest(() => this.state?.fromViewer(message) ?? message.bytes);
    }
  }
}
