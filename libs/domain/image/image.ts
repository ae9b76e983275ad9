import { type Fact, firstStamp, type Logged, nextStamp, type Stamp } from '../entity';

export type ImageContent = Readonly<{ digest: string; sizeBytes: number }>;

/** A name for a blob. Instances keep the digest that they were made from, so replacing an image changes none. */
export type Image = Stamp & ImageContent & Readonly<{ name: string; project: string }>;

export type ImageFact = Fact<'image.stored', Omit<Image, keyof Stamp>>;

export const evolveImage = (image: Image | undefined, event: ImageFact & Logged): Image => ({
  ...(image ?? firstStamp(event)),
  ...nextStamp(event),
  ...event.data,
});
