import { differences, isSame } from '../../basics/differences';
import { streamOf } from '../../basics/entity';
import { isRefused, refuse, type Refused, theOne } from '../../basics/refusal';
import { listNames } from '../../basics/text';
import { accept, acceptOne, type Cluster, type Context, decidersAbout, type Decision } from '../../cluster';
import { currentOf } from '../../entities/group/group';
import type { BootNeeds, Image, ImageContent } from '../../entities/image/image';
import { digestsHeldBy } from '../../entities/instance/blobs';
import { digestsOf, type Firmware, imageNameOf, type Template } from '../../values/instance-spec';
import { mebibytesOf, QuotaBudget } from '../tenancy/quota';

export type ImageRef = Readonly<{ project: string; image: string }>;
export type StoreImage = Readonly<{
  project: string;
  name: string;
  content: ImageContent;
  description?: string;
  /** With `if-same`, a name that is taken will do if it already stands for this. */
  replace: boolean | 'if-same';
}> &
  Partial<BootNeeds>;
export type CopyImage = ImageRef & Readonly<{ name: string }>;
type ImageChanges = Readonly<{
  description?: string;
  shared?: boolean;
  firmware?: Firmware;
  maxMemoryMiB?: number | null;
}>;

export const findImage = (cluster: Cluster, { project, image }: ImageRef, field?: string): Image | Refused =>
  theOne(cluster.images.matching(image, project), 'image', image, field);

/** A project's own image hides a shared one of the same name. */
export function findUsableImage(cluster: Cluster, { project, image }: ImageRef, field?: string): Image | Refused {
  const own = cluster.images.matching(image, project);
  const isMeant = ({ shared, id, name }: Image): boolean =>
    shared && (id === image || name.toLowerCase() === image.toLowerCase());
  return theOne(own.length > 0 ? own : [...cluster.images.values()].filter(isMeant), 'image', image, field);
}

/** One that a disk can start from. */
export function findDiskImage(cluster: Cluster, ref: ImageRef, field: string): Image | Refused {
  const image = findUsableImage(cluster, ref, field);
  if (isRefused(image) || image.format !== 'iso') return image;
  const asCd = 'To install from it, give it as a CD, with the size of a blank disk: --cdrom and --disk-size';
  const asDisk = 'To boot a hybrid ISO as a disk, upload it with the format raw';
  return refuse('invalid', `${image.name} is an ISO, not a disk. ${asCd}. ${asDisk}`, field);
}

/** One that a CD drive can hold. */
export function findIso(cluster: Cluster, ref: ImageRef, field: string): Image | Refused {
  const image = findUsableImage(cluster, ref, field);
  if (isRefused(image) || image.format === 'iso') return image;
  const again = image.format === 'raw' ? '. If its file was an ISO, upload that again, with the format iso' : '';
  return refuse('invalid', `${image.name} is a disk, not an ISO. A CD drive takes only an ISO${again}`, field);
}

/** The images that a spec or a template names for its root disk and its CD drives. */
const namesIn = ({ image, cdroms }: Pick<Template, 'image' | 'cdroms'>): (string | null | undefined)[] => [
  image,
  ...(cdroms ?? []).map(imageNameOf),
];

/** Says whose template names the image, if any does. */
function templateWith({ groups, services }: Cluster, project: string, name: string): string | null {
  const isIt = (image?: string | null): boolean => image?.toLowerCase() === name.toLowerCase();
  const group = [...groups.values()].find(
    (each) => each.project === project && namesIn(currentOf(each).base).some(isIt),
  );
  if (group) return `the template of the group ${group.name}`;
  const service = [...services.values()].find((each) => each.project === project && namesIn(each.template).some(isIt));
  return service ? `the template of the service ${service.name}` : null;
}

/** To hide a shared image from a template that names it is to replace it there. */
function clashOf(cluster: Cluster, { project, name, content }: StoreImage, own: Image | undefined): string | null {
  if (own) return `there is already an image "${own.name}"`;
  const shared = findUsableImage(cluster, { project, image: name });
  const user = isRefused(shared) || shared.digest === content.digest ? null : templateWith(cluster, project, name);
  return user && `it would take the place of the shared image "${name}" in ${user}`;
}

export function storeImage(cluster: Cluster, command: StoreImage, { newId }: Context): Decision {
  const { project, content, replace } = command;
  const [image] = cluster.images.named(command.name, project);
  const stream = streamOf('image', image?.id ?? newId());
  const { firmware = image?.firmware ?? 'bios', variablesDigest = null, machine, nicOnRootBus } = command;
  const bootsAlike = image?.firmware === firmware && (!machine || isSame(machine, image.machine));
  if (replace && image?.digest === content.digest && bootsAlike) return accept([], [stream]);
  const clash = replace === true ? null : clashOf(cluster, command, image);
  if (clash !== null) {
    const advice = replace ? '. Choose another name, or ask to replace it with --replace or ?replace=true' : '';
    return refuse('name-taken', clash + advice, 'name');
  }
  const overQuota = new QuotaBudget(cluster, project).takeDisk(mebibytesOf(content) - (image ? mebibytesOf(image) : 0));
  if (overQuota) return overQuota;
  const { digest, sizeBytes, virtualMiB, format } = content;
  const naming = {
    name: image?.name ?? command.name,
    project,
    description: command.description ?? image?.description ?? '',
    shared: image?.shared ?? false,
  };
  const data = {
    ...naming,
    digest,
    sizeBytes,
    virtualMiB,
    format,
    firmware,
    variablesDigest,
    ...(machine && { machine }),
    ...(nicOnRootBus && { nicOnRootBus }),
  };
  return acceptOne({ type: 'image.stored', stream, data });
}

/** Blobs never change, so the copy shares one, and nothing can go wrong half way. */
export function copyImage(cluster: Cluster, command: CopyImage, context: Context): Decision {
  const image = findUsableImage(cluster, command);
  if (isRefused(image)) return image;
  const { project, name } = command;
  const { description, firmware, variablesDigest, machine, nicOnRootBus } = image;
  const needs = { firmware, variablesDigest, machine, nicOnRootBus };
  const copy = { project, name, content: image, description, ...needs, replace: false };
  return storeImage(cluster, copy, context);
}

const aboutImage = decidersAbout('image', findImage);

export const changeImage = aboutImage<ImageChanges>((image, changes) => {
  const { id, name, project } = image;
  const { description = image.description, shared = image.shared, firmware = image.firmware } = changes;
  const data = { name, project, description, shared, firmware, maxMemoryMiB: changes.maxMemoryMiB };
  return differences<Image>(image, data) ? [{ type: 'image.changed', stream: streamOf('image', id), data }] : [];
});

export const deleteImage = aboutImage(({ id, name, project, description, shared }, _command, cluster) => {
  const users = [...cluster.instances.values()].filter(
    (each) => each.project === project && namesIn(each.spec).includes(name),
  );
  if (users.length > 0)
    return refuse('in-use', `the image ${name} is in use by ${listNames(users.map(({ spec }) => spec.name))}`);
  const template = templateWith(cluster, project, name);
  if (template !== null) return refuse('in-use', `the image ${name} is in ${template}`);
  return [{ type: 'image.deleted', stream: streamOf('image', id), data: { name, project, description, shared } }];
});

/** The blobs that an image, a charm, a hook's record or a group's revision names, or that a disk or a CD drive needs. */
export function digestsInUse({ images, instances, volumes, trash, groups, charms, units }: Cluster): Set<string> {
  const digests = new Set([...images.values(), ...charms.values()].map(({ digest }) => digest));
  for (const { variablesDigest } of images.values()) if (variablesDigest !== null) digests.add(variablesDigest);
  for (const { records } of units.values()) for (const { output } of records) if (output !== null) digests.add(output);
  const templates = [...groups.values()].flatMap(({ secrets }) =>
    secrets.revisions.flatMap(({ base }) => digestsOf(base)),
  );
  const trashed = [...trash.values()].flatMap(({ instance }) => (instance ? digestsHeldBy(instance) : []));
  for (const digest of [...instances.digestsInUse, ...volumes.digestsInUse, ...trashed, ...templates])
    digests.add(digest);
  return digests;
}
