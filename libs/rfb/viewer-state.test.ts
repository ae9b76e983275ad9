import { Readable } from 'node:stream';
import { ByteReader, ENCODING, encodeUpdate, readClientMessage, readServerMessage, setEncodings, ViewerState } from '.';

const FORMAT = Buffer.of(32, 24, 0, 1, 0, 255, 0, 255, 0, 255, 16, 8, 0, 0, 0, 0);
const NOTHING = Buffer.alloc(0);

const server = (width: number, height: number) => ({ width, height, format: FORMAT, bytes: NOTHING });

/** A byte at a time, as the worst of networks would. */
const readerOf = (bytes: Buffer) => new ByteReader(Readable.from([...bytes].map((byte) => Buffer.of(byte))));

async function viewerWith(encodings: number[]): Promise<ViewerState> {
  const state = new ViewerState(server(720, 400));
  state.fromViewer(await readClientMessage(readerOf(setEncodings(encodings))));
  return state;
}

test('QEMU is offered only the encodings that can be relayed, in the order of the viewer', async () => {
  const [sound, tightPng, power, jpegQuality, compression] = [-259, -260, -309, -26, -250];
  const offered = setEncodings([sound, tightPng, ENCODING.zrle, power, ENCODING.raw, jpegQuality, compression]);
  expect((await readClientMessage(readerOf(offered))).bytes).toEqual(
    setEncodings([ENCODING.zrle, ENCODING.raw, compression]),
  );
});

test("a viewer's clipboard goes no further, and the next message is read whole", async () => {
  const pointer = Buffer.of(5, 1, 0, 10, 0, 20);
  const reader = readerOf(Buffer.concat([Buffer.of(6, 0, 0, 0, 0, 0, 0, 6), Buffer.from('secret'), pointer]));
  expect([(await readClientMessage(reader)).bytes, (await readClientMessage(reader)).bytes]).toEqual([
    NOTHING,
    pointer,
  ]);
});

test('a viewer is told once that the next server has another size, or is let go if it cannot be told', async () => {
  const state = await viewerWith([ENCODING.desktopSize]);
  const resize = { x: 0, y: 0, width: 800, height: 600, encoding: ENCODING.desktopSize, data: NOTHING };
  expect(state.changeServer(server(800, 600)).toViewer).toEqual(encodeUpdate([resize]));
  expect(state.changeServer(server(800, 600)).toViewer).toEqual(NOTHING);

  const fixed = await viewerWith([ENCODING.raw]);
  expect(fixed.changeServer(server(720, 400)).toViewer).toEqual(NOTHING);
  expect(() => fixed.changeServer(server(800, 600))).toThrow('changed its size');
});

test('an update that is cut short gives nothing, and one that claims too much is refused unread', async () => {
  const raw = (width: number, height: number) =>
    readerOf(encodeUpdate([{ x: 0, y: 0, width, height, encoding: ENCODING.raw, data: Buffer.alloc(7) }]));
  await expect(readServerMessage(raw(2, 1), () => FORMAT)).rejects.toThrow('has closed');
  await expect(readServerMessage(raw(65_535, 65_535), () => FORMAT)).rejects.toThrow('too large');
});
