import assert from 'node:assert';
import { IMAGE_FORMATS } from '#libs/instance-fields';
import { type Fact, firstStamp, type Logged, nextStamp, type Stamp } from '../../basics/entity';
import type { EntityKind } from '../../basics/kind';
import { Registry } from '../../basics/registry';
import type { Firmware } from '../../values/instance-spec';
import type { MachineNeeds } from '../../values/machine-defaults';

export { IMAGE_FORMATS };

/** `format` is what it came as. An ISO's blob is that very file, and any other's is a standalone qcow2. */
export type ImageContent = Readonly<{
  digest: string;
  sizeBytes: number;
  virtualMiB: number;
  format: (typeof IMAGE_FORMATS)[number];
}>;

/** Any project may boot from one that is `shared`. */
type Naming = Readonly<{ name: string; project: string; description: string; shared: boolean }>;

/** What its guests boot with, unless they ask otherwise, and the blob that their UEFI variables start from. */
export type BootNeeds = Readonly<{
  firmware: Firmware;
  variablesDigest: string | null;
  machine?: MachineNeeds;
  /** Its system may know its NIC by the name that version 1's address gives it. */
  nicOnRootBus?: boolean;
}>;

/** How far its guests' memory can grow by default, even if they are small. It does not outlast a replacement. */
type Growing = Readonly<{ maxMemoryMiB?: number | null }>;

/** A name for a blob. Instances keep the digest that they were made from, so replacing an image changes none. */
export type Image = Stamp & ImageContent & BootNeeds & Naming & Growing & Readonly<{ removed: boolean }>;

export type ImageFact =
  | Fact<'image.stored', ImageContent & BootNeeds & Naming>
  | Fact<'image.changed' | 'image.deleted', Naming & Growing & Partial<Pick<BootNeeds, 'firmware'>>>;

function evolveImage(image: Image | undefined, event: ImageFact & Logged): Image {
  if (event.type === 'image.stored')
    return {
      ...(image ?? firstStamp(event)),
      ...nextStamp(event),
      ...event.data,
      machine: event.data.machine,
      nicOnRootBus: event.data.nicOnRootBus,
      maxMemoryMiB: undefined,
      removed: false,
    };
  assert(image, `${event.stream}: ${event.type} came before image.stored`);
  return { ...image, ...nextStamp(event), ...event.data, removed: event.type === 'image.deleted' };
}

export const IMAGE_KIND: EntityKind<Image, ImageFact> = {
  events: {
    'image.stored': 'An image was uploaded or replaced',
    'image.changed': 'Its description changed, or whether it is shared',
    'image.deleted': 'An image was deleted',
  },
  evolve: evolveImage,
  newRegistry: () => new Registry((image) => image),
};
