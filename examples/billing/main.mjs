// Prints a line of JSON with the bill so far, whenever there are new events. With --to it prints the final bill, and ends.
import { readFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { billOf } from './bill.mjs';
import { follow } from './follow.mjs';

const USAGE = 'Usage: node main.mjs CLUSTER.JSON [--from ISO_TIME] [--to ISO_TIME] [--by instance|project|user|host]';

/** As in drover, a time that names no zone is in UTC. */
const readTime = (text) => Date.parse(/T[\d:.]+$/.test(text) ? `${text}Z` : text);

function readArguments() {
  const options = { from: { type: 'string' }, to: { type: 'string' }, by: { type: 'string', default: 'project' } };
  const { values, positionals } = parseArgs({ options, allowPositionals: true });
  const [from, to] = [values.from ? readTime(values.from) : 0, values.to ? readTime(values.to) : Infinity];
  if (!(from < to)) throw new Error('--from and --to must be times, in that order.');
  if (!['instance', 'project', 'user', 'host'].includes(values.by)) throw new Error(`--by cannot be "${values.by}".`);
  if (positionals.length !== 1) throw new Error("Name the cluster's cluster.json.");
  const cluster = JSON.parse(readFileSync(positionals[0], 'utf8'));
  if (!(cluster.url && cluster.token && cluster.nats?.url && cluster.nats.credsFile))
    throw new Error(`${positionals[0]} needs url, token, nats.url and nats.credsFile.`);
  return { cluster, from, to, by: values.by };
}

async function main({ cluster, from, to, by }) {
  let shown;
  for await (const log of follow(cluster)) {
    const newest = log.at(-1);
    if (newest === shown) continue;
    shown = newest;
    // Times never go backward, so all that is earlier than the newest event is settled.
    const settled = Math.min(to, Date.parse(newest.time));
    if (to !== Infinity && settled < to) continue;
    const items = billOf(log, { from, to: settled, by });
    console.log(JSON.stringify({ position: log.length, to: new Date(settled).toISOString(), items }));
    if (settled === to) return;
  }
}

try {
  await main(readArguments());
} catch (error) {
  console.error(`${error.message}\n${USAGE}`);
  process.exitCode = 2;
}
