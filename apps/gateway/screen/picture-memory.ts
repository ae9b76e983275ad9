// An update of a screen is held whole until its viewer has taken it, and a guest chooses how large its screen is.
import { Injectable } from '@nestjs/common';
import { type Holder, SharedLimit } from '../http/shared-limit';

/** Says how many bytes of the picture are about to be held, and throws if that is too many. */
export type Hold = (bytes: number) => void;

/** Runs work on one picture, and frees what it held. */
export type WithPicture = <T>(work: (hold: Hold) => Promise<T>) => Promise<T>;

@Injectable()
export class PictureMemory {
  private readonly limit = new SharedLimit({ what: 'MiB of screens on their way', each: 128, all: 512 });

  of(holder: Holder): WithPicture {
    return async (work) => {
      const releases: (() => void)[] = [];
      try {
        return await work((bytes) => {
          while (releases.length < bytes >> 20) releases.push(this.limit.take(holder, 1));
        });
      } finally {
        for (const release of releases) release();
      }
    };
  }
}
