import { readFile } from 'node:fs/promises';
import { parse } from 'csv-parse/sync';
import { z } from 'zod';
import { Failure, messageOf } from '#libs/runtime';

// "1.000" is left out: it is a thousand in much of the world.
const whole = z
  .string('there is no such column; the header must be the top line')
  .regex(/^\d+(\.0)?$/, 'must be a whole number')
  .transform(Number);

const rowSchema = z
  .object({ vm: whole, vcpus: whole, memory_mib: whole, start_s: whole, end_s: whole })
  .refine((row) => row.end_s > row.start_s, { path: ['end_s'], error: 'must be after start_s' });

export type Arrival = z.infer<typeof rowSchema>;

/** All that happens at one time: ends come before starts. */
export type Moment = Readonly<{ ends: Arrival[]; starts: Arrival[] }>;

export async function readTrace(file: string): Promise<Arrival[]> {
  try {
    const arrivals = parse<Arrival, Record<string, string>>(await readFile(file), {
      bom: true,
      delimiter: [',', ';', '\t'],
      record_delimiter: ['\r\n', '\n', '\r'],
      trim: true,
      skip_empty_lines: true,
      skip_records_with_empty_values: true,
      columns: (header: string[]) => header.map((name) => name.toLowerCase()),
      on_record: (row, { lines }) => {
        const { data, error } = rowSchema.safeParse(row);
        if (data) return data;
        throw new Error(`line ${lines}: ${error.issues[0]?.path.join() ?? ''}: ${error.issues[0]?.message ?? ''}`);
      },
    });
    if (arrivals.length === 0) throw new Error('it has no rows');
    return arrivals;
  } catch (error) {
    throw new Failure(`Cannot read ${file}: ${messageOf(error)}`);
  }
}

/** In order of time. What lasts to the end of the trace is left running. */
export function momentsOf(arrivals: readonly Arrival[]): Moment[] {
  const moments = new Map<number, Moment>();
  const at = (time: number): Moment => {
    const moment = moments.get(time) ?? { ends: [], starts: [] };
    moments.set(time, moment);
    return moment;
  };
  for (const arrival of arrivals) {
    at(arrival.start_s).starts.push(arrival);
    at(arrival.end_s).ends.push(arrival);
  }
  return [...moments]
    .sort(([a], [b]) => a - b)
    .slice(0, -1)
    .map(([, moment]) => moment);
}
