import { setImmediate as turn } from 'node:timers/promises';

/** A promise that is awaited only later must not count as unhandled meanwhile. */
export function inBackground<T>(work: Promise<T>): Promise<T> {
  work.catch(() => undefined);
  return work;
}

/** Gives pages until `read` has none. Postgres works on the next while the caller works on this one. */
export async function* readAhead<Page>(read: (last?: Page) => Promise<Page | undefined>): AsyncGenerator<Page> {
  for (let page = await read(); page !== undefined;) {
    const next = inBackground(read(page));
    // A query leaves this process only once the event loop has had a turn.
    await turn();
    yield page;
    page = await next;
  }
}
