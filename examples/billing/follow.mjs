// Keeps a copy of the log: every event once and in order, whatever happens to the stream.
import { readFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { checkServerIdentity } from 'node:tls';
import { connect, credsAuthenticator } from 'nats';

const STREAM = 'DROVER_EVENTS';
const BATCH = 5000;

const clusterOf = ({ source }) => source.split('/')[2];
const generationOf = ({ source }) => Number(source.split('/')[3]);

/** Positions count from 1, so the event at a position is at the index before it. */
function put(log, event) {
  log.length = Number(event.id) - 1;
  log.push(event);
}

/** Node's fetch cannot be given a certificate authority. */
async function get(path, { url, token, caFile }) {
  const request = (url.startsWith('https:') ? https : http).get(url + path, {
    headers: { authorization: `Bearer ${token}` },
    ca: caFile && readFileSync(caFile),
    signal: AbortSignal.timeout(30_000),
  });
  // The listener stays, as an error may also come while the body is read.
  const response = await new Promise((resolve, reject) => request.on('response', resolve).on('error', reject));
  const body = await json(response);
  if (response.statusCode !== 200) throw new Error(body.detail);
  return body;
}

/** Given the generation, the gateway starts earlier if a restore has voided the end of the copy. */
export async function catchUp(log, cluster) {
  console.error(`Catching up over HTTP from position ${log.length}.`);
  for (;;) {
    const query = `after=${log.length}&limit=${BATCH}${log.length > 0 ? `&generation=${generationOf(log.at(-1))}` : ''}`;
    const body = await get(`/v1/events?${query}`, cluster);
    for (const event of body.items) put(log, event);
    if (body.items.length < BATCH) return;
  }
}

/** `before` is the message before this one in the stream. */
async function take(log, event, before, cluster) {
  const [last, position] = [log.at(-1), Number(event.id)];
  if (last && clusterOf(last) !== clusterOf(event)) throw new Error(`${event.source} is another cluster`);
  const isRepeat = log[position - 1]?.source === event.source;
  if (isRepeat || (last && generationOf(event) < generationOf(last))) return;
  const isNext = position === log.length + 1 && (!last || last.source === event.source);
  // A restore voids what came after `lastKept`, and is itself the event that follows it.
  const isRestore =
    event.type === 'drover.cluster.restored' && event.data.lastKept <= log.length && before?.source === last.source;
  if (isNext || isRestore) put(log, event);
  else await catchUp(log, cluster);
}

/** nats.js would check the certificate of a server that is named by its address against `localhost`. */
function checkIdentity(_assumed, certificate) {
  return checkServerIdentity(this.servername || this.socket.remoteAddress, certificate);
}

/** Reads the stream from its start, until the connection or the stream is lost. */
async function* read(log, cluster) {
  const { url, credsFile } = cluster.nats;
  const authenticator = credsAuthenticator(readFileSync(credsFile));
  const tls = url.startsWith('tls:') ? { caFile: cluster.caFile, checkServerIdentity: checkIdentity } : undefined;
  const nats = await connect({ servers: url.split(','), authenticator, tls, reconnect: false });
  try {
    const manager = await nats.jetstreamManager();
    const { name } = await manager.consumers.add(STREAM, { ack_policy: 'none', inactive_threshold: 60e9 });
    const consumer = await nats.jetstream().consumers.get(STREAM, name);
    for (let before, received = 0; ;) {
      const messages = await consumer.fetch({ max_messages: BATCH, expires: 1000 });
      for await (const message of messages) {
        const event = message.json();
        await take(log, event, before, cluster);
        before = event;
      }
      received += messages.getProcessed();
      const { delivered, num_pending: pending } = await consumer.info();
      if (delivered.consumer_seq !== received) throw new Error('messages were lost on their way');
      // Until it has caught up, a restore further on may still void what it has.
      if (pending === 0 || messages.getProcessed() < BATCH) yield log;
    }
  } finally {
    await nats.close();
  }
}

/** Gives the copy about once a second. */
export async function* follow(cluster) {
  const log = [];
  for (;;) {
    try {
      yield* read(log, cluster);
    } catch (error) {
      console.error(`Starting again: ${error.message}`);
      await sleep(500);
    }
  }
}
