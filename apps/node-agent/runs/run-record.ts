// What a host writes down of a run, for the next agent to go on from.
import { z } from 'zod';
import {
  changeOrderSchema,
  diskIdSchema,
  diskSchema,
  ejectionSchema,
  endpointSchema,
  forwardSchema,
  idSchema,
  preferencesSchema,
  runSpecSchema,
  specAfter,
} from '#libs/control';
import { CRASHES } from '#libs/domain';
import { processIdSchema } from '../system/process';

const endSchema = z.discriminatedUnion('state', [
  z.object({ state: z.literal('exited') }),
  z.object({ state: z.literal('suspended') }),
  z.object({
    state: z.literal('failed'),
    reason: z.string(),
    booted: z.boolean(),
    awaitsLock: z.literal(true).optional(),
    crash: z.enum(CRASHES).optional(),
  }),
]);

const transferSchema = z.object({
  attempt: idSchema,
  /** Where a save puts the memory. A migration has none. */
  file: z.string().optional(),
  /** The names of the disks that a migration copies, if that is not all or none. */
  disks: z.array(z.string()).readonly().optional(),
  /** It is being undone, for this reason. */
  failure: z.string().optional(),
  /** Nothing is left of it, and the guest is as it was. */
  undone: z.boolean().optional(),
});

/** The guest is stopped for the end of a move. `node` has the target, and `variables` the UEFI variables beside it. */
const switchSchema = z.object({
  from: diskSchema,
  to: diskSchema,
  node: z.string(),
  variables: z.string().optional(),
  oldNodes: z.array(z.string()),
  wasRunning: z.boolean(),
});

/** The guest is stopped while a snapshot's memory goes to `file`. */
const savingSchema = z.object({ file: z.string(), wasRunning: z.boolean() });

/** The guest was executing, and is stopped for the instant of a backup. */
const instantSchema = z.object({ forBackup: z.literal(true) });

/** Ceph clients, by the ids of their disks. */
const clientsSchema = z.record(z.string(), z.array(z.string()));

/** `process`, `transfer` and `end` are written before the step that they speak of, so no agent is taken by surprise. */
export const recordSchema = z.object({
  run: idSchema,
  instance: idSchema,
  /** Its disks and devices are those that it has now. */
  spec: runSpecSchema,
  preferences: preferencesSchema.optional(),
  /** Both copies were lost, and this was pieced together from the process. Its `spec` says next to nothing. */
  salvaged: z.literal(true).optional(),
  process: processIdSchema.optional(),
  /** The parent of an `ha` run's process. */
  watchdog: processIdSchema.optional(),
  /** It cannot begin, as another process has the lock on one of its files. */
  awaitsLock: z.literal(true).optional(),
  listening: endpointSchema.optional(),
  /** The guest has been set going, and has these ports. */
  boot: z.object({ forwards: z.array(forwardSchema.extend({ hostAddress: z.string() })) }).optional(),
  /** How it was last seen, which is what a new agent reports until the monitor answers. */
  pause: z.enum(['ordered', 'disk-full', 'asleep']).optional(),
  /** The guest has crashed and booted again, `count` times, the latest at `atMs`. */
  reboots: z.object({ crash: z.enum(CRASHES), count: z.int(), inARow: z.int(), atMs: z.number() }).optional(),
  /** The latest save or migration away from here. */
  transfer: transferSchema.optional(),
  /** Those that had its disks open before its QEMU started. They stay until its own are known. */
  otherClients: clientsSchema.optional(),
  clients: clientsSchema.optional(),
  /** A job has the guest stopped. */
  interlude: z.union([switchSchema, savingSchema, instantSchema]).optional(),
  /** A backup reads these disks. Its nodes are named after `view`, and `top` is the one that the device has otherwise. */
  exporting: z.array(z.object({ view: z.string(), top: z.string() })).optional(),
  /** Where they are served. It is on record before any worker is told. */
  exportPort: z.int().optional(),
  /** Block nodes of a disk that the guest does not have, yet or any more. They are closed unless a job needs them. */
  spare: z.object({ disk: z.string(), nodes: z.array(z.string()) }).optional(),
  /** The node of its UEFI variables, once they have moved. */
  variablesNode: z.string().optional(),
  /** The disks that were `behind`, and now stand alone. */
  filled: z.array(diskIdSchema).optional(),
  /** The live change that has been begun, and how the latest one ended. */
  changing: changeOrderSchema.optional(),
  changed: z.object({ attempt: idSchema, error: z.string().nullable(), cores: z.int().optional() }).optional(),
  /** The discs that the guest has ejected. Its spec goes on naming them, until their drives are next changed. */
  ejected: z.array(ejectionSchema).optional(),
  /** What the run is reported as once its process is gone. */
  end: endSchema.optional(),
});

export type End = z.infer<typeof endSchema>;
export type TransferRecord = Readonly<z.infer<typeof transferSchema>>;
export type RunRecord = Readonly<z.infer<typeof recordSchema>>;
export type Switch = Readonly<z.infer<typeof switchSchema>>;
export type Saving = Readonly<z.infer<typeof savingSchema>>;
export type RecordChange = Partial<Omit<RunRecord, 'run' | 'instance'>>;

/** With any NIC that it was being given, whose tap may have been made. */
export function withEveryNic(record: RunRecord): RunRecord {
  const spec = record.changing && specAfter(record.spec, record.changing);
  return spec && spec.nics.length > record.spec.nics.length ? { ...record, spec } : record;
}
