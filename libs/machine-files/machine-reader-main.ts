// The process in which the files of an import are unpacked and read.
import { serveReading } from '#libs/disk-image';
import { Jail } from '#libs/jail';
import { openMachine } from './open';
import type { MachineOrder } from './read-machine';

serveReading(({ jail, ...options }: MachineOrder, onProgress) =>
  openMachine({ ...options, jail: new Jail(jail), onProgress }),
);
