// A viewer of a guest's serial console. It keeps its place in the output, and so sees nothing twice on another stream.
import type { GatewayEnd } from '#libs/byte-stream';
import { consolePieceSchema, type StreamPurpose } from '#libs/control';
import { drawingOnly } from '#libs/notation';
import type { Session, Viewer } from './viewer';

/** The questions in old output were answered long ago. A terminal that answered again would type into the guest. */
const replayOf = (output: Buffer): Buffer => Buffer.from(drawingOnly(output.toString('latin1')), 'latin1');

export class ConsoleSession implements Session {
  private cursor: string | null = null;

  constructor(private readonly viewer: Viewer) {}

  serve(): Promise<void> {
    return this.viewer.follow(this, this.takeInput());
  }

  purposeFor(run: string): StreamPurpose {
    return { purpose: 'console', run, cursor: this.cursor };
  }

  async relay(stream: GatewayEnd, attached: () => void): Promise<void> {
    await stream.announcement(consolePieceSchema);
    attached();
    for await (const printed of stream as AsyncIterable<Buffer>) {
      const { cursor, isReplay } = await stream.announcement(consolePieceSchema);
      const output = isReplay ? replayOf(printed) : printed;
      this.cursor = cursor;
      if (output.length > 0) await this.viewer.show(output);
    }
  }

  private async takeInput(): Promise<void> {
    for await (const input of this.viewer.messages()) await this.viewer.sendToGuest(() => input);
  }
}
