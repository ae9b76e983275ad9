import { Readable } from 'node:stream';
import { type ImageView, routes } from '#libs/contract';
import { openSource, type Source } from '../input/files';
import { argument } from '../input/inputs';
import { parsePath, parseRef } from '../input/values';
import { sheet, table } from '../output/layout';
import { age, bytes, moment } from '../output/phrases';
import type { Terminal } from '../output/terminal';
import type { Line } from '../output/text';
import { type Noun, verb } from '../verb';

const PROGRESS_SPACING_MS = 2000;

const imageTable = table<ImageView>({
  NAME: ({ name }) => name,
  SIZE: ({ sizeBytes }) => bytes(sizeBytes),
  DIGEST: ({ digest }) => digest.slice(0, 'sha256:'.length + 12),
  AGE: ({ createdAt }) => age(createdAt),
});

const imageSheet = ({ name, sizeBytes, digest, project, createdAt, id }: ImageView): Line[] =>
  sheet({ Name: name, Size: bytes(sizeBytes), Digest: digest, Project: project, Created: moment(createdAt), Id: id });

const list = verb({
  name: 'list',
  summary: 'List images',
  route: routes.listImages,
  inputs: {},
  examples: ['image list'],
  run: async (session) =>
    session.showList(await session.list(routes.listImages), imageTable, 'No images. Try `drover image upload`.'),
});

const show = verb({
  name: 'show',
  summary: 'Show an image',
  route: routes.getImage,
  inputs: { ref: argument('<image>', 'A name or an id', parseRef) },
  examples: ['image show tiny'],
  run: async (session, target) => session.show(await session.call(routes.getImage, target), imageSheet),
});

const upload = verb({
  name: 'upload',
  aliases: ['add', 'create', 'import'],
  summary: 'Upload a qcow2 image, or replace the one of that name',
  route: routes.uploadImage,
  inputs: {
    ref: argument('<name>', 'The name to give it', parseRef),
    body: argument('<file>', 'A qcow2 file; - reads stdin', parsePath),
  },
  examples: ['image upload debian-12 ./debian-12-genericcloud-amd64.qcow2'],
  async run(session, { ref, body: file }) {
    const client = await session.client();
    const body = Readable.from(withProgress(await openSource(file), session.terminal));
    session.show(await client.upload(routes.uploadImage, { ref }, body), imageSheet);
  },
});

async function* withProgress({ stream, sizeBytes }: Source, terminal: Terminal): AsyncGenerator<Buffer> {
  const total = sizeBytes === undefined ? '' : ` of ${bytes(sizeBytes)}`;
  let sentBytes = 0;
  for await (const chunk of stream as AsyncIterable<Buffer>) {
    sentBytes += chunk.length;
    terminal.progress(`uploading: ${bytes(sentBytes)}${total}`, PROGRESS_SPACING_MS);
    yield chunk;
  }
}

export const image: Noun = {
  name: 'image',
  aliases: ['images'],
  summary: 'List and upload the disks that instances boot from',
  verbs: [list, show, upload],
};
