// One HTTP exchange, by `fetch`.
import type { Incoming, Outgoing } from '../base';
import { LOST, UnreachableError } from '../errors';

type Chunks = AsyncIterable<Uint8Array>;

export async function exchange(url: string, outgoing: Outgoing<Blob>): Promise<Incoming<Chunks>> {
  const { method, path, headers, body, timeoutMs, signal } = outgoing;
  const givenUp = new AbortController();

  /** A browser does not say why a request failed, nor whether it was sent. */
  async function inTime<T>(step: Promise<T>): Promise<T> {
    const timer = setTimeout(() => givenUp.abort(), timeoutMs);
    try {
      return await step;
    } catch (error) {
      if (signal?.aborted) throw error;
      const reason = givenUp.signal.aborted ? `it was silent for ${Math.round(timeoutMs / 1000)} s` : LOST;
      throw new UnreachableError(url, reason, true);
    } finally {
      clearTimeout(timer);
    }
  }

  const either = AbortSignal.any([givenUp.signal, ...(signal ? [signal] : [])]);
  const response = await inTime(fetch(url + path, { method, headers, body, signal: either, cache: 'no-store' }));

  async function* chunks(): AsyncGenerator<Uint8Array> {
    const reader = response.body?.getReader();
    while (reader) {
      const { done, value } = await inTime(reader.read());
      if (done) return;
      yield value;
    }
  }

  return {
    status: response.status,
    header: (name) => response.headers.get(name) ?? undefined,
    stream: chunks(),
    text: () => inTime(response.text()),
    discard: () => givenUp.abort(),
  };
}
