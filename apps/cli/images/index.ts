import { type ImageView, routes } from '#libs/contract';
import { FIRMWARES, IMAGE_FORMATS } from '#libs/instance-fields';
import { age, bytes, mebibytes, moment, parseSizeMiB, UsageError } from '#libs/notation';
import { allProjects, deleted, deleteVerb, noun, showVerb, verb } from '../core';
import { argument, flag, openSource, option, requireAChange, required, toggle } from '../core/input';
import { orNone, parseChoice, parsePath, parseRef, parseText } from '../core/input/values';
import { type Line, sheet, table, withProgress, withProjects } from '../core/output';
import { followJob } from '../instances/job-progress';

const ref = argument('<image>', "The image's name or id", parseRef);
const newName = argument('<name>', 'Name for the image', parseRef);
const description = option('--description <text>', 'A description, in your own words', parseText);
const format = option(
  '--format <format>',
  `${IMAGE_FORMATS.join(', ')} (default: detected)`,
  parseChoice(IMAGE_FORMATS),
);
const firmware = option('--firmware <kind>', 'Firmware for its guests: bios or uefi', parseChoice(FIRMWARES));

const CHECKSUM = ['--checksum <hex>', 'Refuse the file unless it has this SHA-256 or SHA-512', parseText] as const;

const isUrl = (text: string): boolean => /^https?:\/\//i.test(text);

const imageTable = table<ImageView>({
  NAME: ({ name }) => name,
  SIZE: ({ sizeBytes }) => bytes(sizeBytes),
  DISK: (view) => (view.format === 'iso' ? 'ISO' : mebibytes(view.virtualMiB)),
  DIGEST: ({ digest }) => digest.slice(0, 'sha256:'.length + 12),
  AGE: ({ createdAt }) => age(createdAt),
  'SHARED BY': ({ shared, project }) => (shared ? project : null),
  DESCRIPTION: (view) => view.description,
});

const machineOf = ({ os, diskBus, nicModel, secureBoot, tpm, clockZone }: NonNullable<ImageView['machine']>): string =>
  [os, `${diskBus} disks`, `${nicModel} NICs`, secureBoot ? 'Secure Boot' : [], tpm ? 'a TPM' : [], clockZone ?? []]
    .flat()
    .join(', ');

const imageSheet = (view: ImageView): Line[] =>
  sheet({
    Name: view.name,
    Description: view.description,
    Size: bytes(view.sizeBytes),
    Disk: view.format === 'iso' ? null : mebibytes(view.virtualMiB),
    Format: view.format === 'qcow2' || view.format === 'iso' ? view.format : `qcow2, from ${view.format}`,
    Firmware: view.firmware,
    'Max memory': view.maxMemoryMiB === undefined ? undefined : mebibytes(view.maxMemoryMiB),
    Hardware: view.machine ? machineOf(view.machine) : null,
    Digest: view.digest,
    Project: view.project + (view.shared ? ', and shared with all' : ''),
    Created: moment(view.createdAt),
    Id: view.id,
  });

const list = verb({
  name: 'list',
  route: routes.listImages,
  inputs: { allProjects },
  examples: ['image list', 'image list --all-projects'],
  run: async (session, query) =>
    session.showList(
      await session.list(routes.listImages, { ...query, shared: true }),
      withProjects(imageTable, query.allProjects),
      'No images. Try `drover image upload`.',
    ),
});

const show = showVerb({ route: routes.getImage, ref, example: 'image show tiny', view: imageSheet });

const upload = verb({
  name: 'upload',
  aliases: ['add'],
  summary: 'Upload a disk file or an ISO as an image',
  details: 'The file may be compressed.',
  route: routes.uploadImage,
  inputs: {
    ref: newName,
    body: argument('<file>', 'The file, or - for stdin', parsePath),
    format,
    firmware,
    checksum: option(...CHECKSUM),
    replace: flag('--replace', 'Replace an image of the same name. Existing instances keep the old one'),
  },
  examples: ['image upload debian-12 ./debian-12-genericcloud-amd64.qcow2', 'image upload old ./disk.img --format raw'],
  async run(session, { ref: name, body: file, ...query }) {
    if (isUrl(file)) throw new UsageError('That is a URL, which `drover image import` takes.');
    const client = await session.client();
    const source = await openSource(file);
    // The gateway can refuse only once it has all of the file, since the same file again is no change.
    const images = query.replace ? [] : (await session.list(routes.listImages, {})).items;
    if (images.some((each) => each.name.toLowerCase() === name.toLowerCase()))
      session.terminal.note(`There is already an image ${name}. Without --replace, any other file will be refused.`);
    const body = withProgress(source, session.terminal, 'uploading', 'checking the image');
    session.show(await client.upload(routes.uploadImage, { ref: name, query }, body), imageSheet);
  },
});

const importImage = verb({
  name: 'import',
  aliases: ['fetch'],
  summary: 'Download an image from a URL',
  route: routes.createImage,
  inputs: {
    name: newName,
    url: argument('<url>', 'An http or https URL that the gateway can reach', (text) => {
      if (isUrl(text)) return text;
      throw new UsageError('Expected an http or https URL. `drover image upload` takes a file.');
    }),
    checksum: required(...CHECKSUM),
    format,
    firmware,
    description,
  },
  examples: ['image import debian-12 https://example.org/debian-12.qcow2 --checksum sha512:HEX'],
  async run(session, body) {
    session.terminal.progress(`fetching ${body.name}`);
    session.show(await session.call(routes.createImage, { body }), imageSheet);
  },
});

const create = verb({
  name: 'create',
  aliases: ['capture'],
  summary: "Make an image from a stopped instance's root disk",
  route: routes.createImage,
  inputs: {
    name: newName,
    instance: required('--from <instance>', 'Instance to copy the root disk of', parseRef),
    description,
  },
  examples: ['image create web-base --from web-1'],
  async run(session, body) {
    const doing = `copying the root disk of ${body.instance}`;
    const send = (): Promise<ImageView> =>
      followJob(session, body.instance, doing, session.call(routes.createImage, { body }));
    const note = `The image is still being made. \`drover job list --subject ${body.name}\` shows its job.`;
    session.show(await session.waitFor(note, send), imageSheet);
  },
});

const copy = verb({
  name: 'copy',
  aliases: ['cp'],
  route: routes.copyImage,
  inputs: { ref, name: argument('<name>', 'Name for the copy', parseRef) },
  examples: ['image copy debian-12 debian-stable'],
  run: async (session, { ref: given, ...body }) =>
    session.show(await session.call(routes.copyImage, { ref: given, body }), imageSheet),
});

const set = verb({
  name: 'set',
  route: routes.changeImage,
  inputs: {
    ref,
    description,
    firmware,
    shared: toggle('--shared', 'Let every project use it. Undo with --no-shared'),
    maxMemoryMiB: option(
      '--max-memory <size>',
      "Let even its small guests grow to this while they run. Use '' to clear it",
      orNone(parseSizeMiB),
    ),
  },
  examples: ['image set debian-12 --description Bookworm'],
  async run(session, { ref: given, ...body }) {
    requireAChange(body);
    session.show(await session.call(routes.changeImage, { ref: given, body }), imageSheet);
  },
});

const remove = deleteVerb({ route: routes.deleteImage, ref, example: 'image delete debian-12', view: deleted });

const verbs = [list, show, upload, importImage, create, copy, set, remove];

export const image = noun('image', 'Manage the images that instances boot from', verbs);
