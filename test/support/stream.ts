// The public events, read as an outsider would: from JetStream, over SSE, and by the example consumer.
import { writeFileSync } from 'node:fs';
import { get, type IncomingMessage } from 'node:http';
import { join } from 'node:path';
import type { JetStreamManager, NatsConnection } from 'nats';
import type { Api } from './api';
import { eventually } from './eventually';
import { once, within } from './limit';
import { connectWith, credsOf, type Login } from './nats';
import { Program, ROOT } from './program';

export const STREAM = 'DROVER_EVENTS';

export async function withJetStream<T>(
  login: Login,
  use: (manager: JetStreamManager, nats: NatsConnection) => Promise<T>,
): Promise<T> {
  const nats = await connectWith(login);
  try {
    return await within(use(await nats.jetstreamManager(), nats), () => 'JetStream');
  } finally {
    await nats.close();
  }
}

/** All that the stream holds. */
export const streamed = (login: Login): Promise<any[]> =>
  withJetStream(login, async (manager, nats) => {
    const { name, num_pending: count } = await manager.consumers.add(STREAM, { ack_policy: 'none' as any });
    const consumer = await nats.jetstream().consumers.get(STREAM, name);
    const events: any[] = [];
    for await (const message of count > 0 ? await consumer.fetch({ max_messages: count, expires: 10_000 }) : []) {
      events.push(message.json());
      if (message.subject !== events.at(-1).type.replace('drover.', 'drover.events.')) throw new Error(message.subject);
    }
    await consumer.delete();
    return events;
  });

export const positions = (events: readonly any[]): number[] => events.map(({ id }) => Number(id));

export const range = (first: number, last: number): number[] =>
  Array.from({ length: last - first + 1 }, (_, index) => first + index);

export type Frame = { id?: string; data?: any; comment?: string };

/** It reads nothing until `read` is called. */
export class LiveStream {
  readonly frames: Frame[] = [];

  private constructor(readonly response: IncomingMessage) {}

  static async open({ url, token }: Api, query: string, more: Record<string, string> = {}): Promise<LiveStream> {
    const headers = { authorization: `Bearer ${token}`, accept: 'text/event-stream', ...more };
    const [response] = await once(get(`${url}/v1/events?${query}`, { headers, agent: false }), 'response');
    return new LiveStream(response.on('error', () => undefined));
  }

  get events(): any[] {
    return this.frames.flatMap(({ data }) => data ?? []);
  }

  read(): this {
    let rest = '';
    this.response.setEncoding('utf8').on('data', (text: string) => {
      const blocks = (rest + text).split('\n\n');
      rest = blocks.pop()!;
      for (const block of blocks) {
        const [id, data, comment] = [/^id: (.*)/m, /^data: (.*)/m, /^: (.*)/m].map((field) => field.exec(block)?.[1]);
        this.frames.push({ id, data: data && JSON.parse(data), comment });
      }
    });
    return this;
  }

  /** Waits until a client that resumed would do so from this position or a later one. */
  reaches(position: number): Promise<void> {
    return eventually(() => expect(Number(this.frames.findLast(({ id }) => id)?.id)).toBeGreaterThanOrEqual(position));
  }

  close(): void {
    this.response.destroy();
  }
}

export function startBilling(dir: string, { url, token }: Api, nats: Login, ...flags: string[]): Program {
  const file = join(dir, 'billing.json');
  const credsFile = join(dir, 'billing.creds');
  writeFileSync(credsFile, credsOf(nats), { mode: 0o600 });
  writeFileSync(file, JSON.stringify({ url, token, nats: { url: nats.url, credsFile } }), { mode: 0o600 });
  return new Program([process.execPath, join(ROOT, 'examples', 'billing', 'main.mjs'), file, ...flags]);
}

export const lastBill = ({ stdout }: Program): any => JSON.parse(stdout.split('\n').at(-2) ?? '{}');

/** Checks a bill against `/v1/usage` for the same period. */
export async function expectUsage(api: Api, bill: any, by: string): Promise<void> {
  const ms = (seconds: number) => String(Math.round(seconds * 1000));
  const byKey = (items: any[]) => Object.fromEntries(items.map(({ key, ...amounts }) => [key, amounts]));
  const { items } = await eventually(() => api.get(`/v1/usage?from=2020-01-01&to=${bill.to}&by=${by}`));
  const expected = items.map(({ key, id, coreSeconds, memoryMiBSeconds, orphanedSeconds, cost }: any) => ({
    id,
    key,
    coreMs: ms(coreSeconds),
    memoryMiBMs: ms(memoryMiBSeconds),
    orphanedMs: ms(orphanedSeconds),
    cost,
  }));
  expect(expected).not.toEqual([]);
  expect(byKey(bill.items)).toEqual(byKey(expected));
}
