import { PassThrough } from 'node:stream';
import * as rfb from '#libs/rfb';
import { PictureMemory } from './picture-memory';

const FORMAT = Buffer.of(32, 24, 0, 1, 0, 255, 0, 255, 0, 255, 0, 8, 16, 0, 0, 0);

test("a caller's pictures are refused past 128 MiB, before their pixels are read, until others have gone", async () => {
  const memory = new PictureMemory();
  const data = Buffer.alloc(0);
  const largest = rfb.encodeUpdate([{ x: 0, y: 0, width: 5120, height: 2160, encoding: rfb.ENCODING.raw, data }]);
  async function begin(key: string) {
    const host = new PassThrough();
    host.write(largest);
    const reading = memory
      .of({ key, isAdmin: false })((hold) => rfb.readServerMessage(new rfb.ByteReader(host), () => FORMAT, hold))
      .catch((error: Error) => error.message);
    await new Promise(setImmediate);
    return () => (host.end(), reading);
  }

  const [first] = [await begin('ann'), await begin('ann'), await begin('ann')];
  expect(await (await begin('ann'))()).toMatch(/^one caller may have 128 MiB of screens/);
  expect(await (await begin('bob'))()).toBe('the connection has closed');
  await first();
  expect(await (await begin('ann'))()).toBe('the connection has closed');
});
