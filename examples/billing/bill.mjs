// The arithmetic. An instance's event says how it is metered until its next one, and settings say what that costs.

const PRICE_PLACES = 30;
/** Cost is summed in MiB-milliseconds times a price's smallest unit, so nothing is rounded until it is shown. */
const BILLIONTH = 10n ** BigInt(PRICE_PLACES - 9) * 3_600_000n * 1024n;

function readPrice(text) {
  const [whole, fraction = ''] = text.split('.');
  return BigInt(whole + fraction.padEnd(PRICE_PLACES, '0'));
}

function writeCost(cost) {
  const digits = String((cost + BILLIONTH / 2n) / BILLIONTH).padStart(10, '0');
  return `${digits.slice(0, -9)}.${digits.slice(-9)}`.replace(/\.?0*$/, '');
}

/** What was used from `from` up to `to`, both in milliseconds, for each instance, project, user or host. */
export function billOf(events, { from, to, by }) {
  const lines = new Map();
  const metered = new Map();
  /** A name may have had an earlier owner. Events of 0.1.0 have no ids, so there it means the latest. */
  const ids = new Map();
  let prices;

  function charge(subject, until) {
    const held = metered.get(subject);
    if (!held) return;
    const ms = BigInt(Math.max(0, Math.min(until, to) - Math.max(held.since, from)));
    held.since = until;
    if (ms === 0n) return;
    const key = by === 'instance' ? subject.slice('instance/'.length) : held[by];
    const id = held.id ?? key;
    if (!lines.has(id)) lines.set(id, { key, coreMs: 0n, memoryMiBMs: 0n, orphanedMs: 0n, cost: 0n });
    const line = lines.get(id);
    if (held.meter === 'orphaned') return void (line.orphanedMs += ms);
    const [coreMs, memoryMiBMs] = [BigInt(held.cores) * ms, BigInt(held.memoryMiB) * ms];
    line.coreMs += coreMs;
    line.memoryMiBMs += memoryMiBMs;
    line.cost += coreMs * 1024n * readPrice(prices.coreHour) + memoryMiBMs * readPrice(prices.memoryGiBHour);
  }

  for (const { type, subject, time, data } of events) {
    const at = Date.parse(time);
    if (subject.startsWith('instance/')) {
      charge(subject, at);
      if (data.meter === 'off') metered.delete(subject);
      else metered.set(subject, { ...data, since: at, id: data[`${by}Id`] ?? ids.get(data[by]) });
    } else if (type === `drover.${by}.${by === 'host' ? 'registered' : 'created'}`) {
      ids.set(data.name, subject.slice(by.length + 1));
    } else if (subject.startsWith('cluster/') && data.settings?.prices) {
      for (const each of metered.keys()) charge(each, at);
      ({ prices } = data.settings);
    }
  }
  for (const subject of metered.keys()) charge(subject, to);

  return [...lines].map(([id, { key, coreMs, memoryMiBMs, orphanedMs, cost }]) => ({
    key,
    id,
    coreMs: String(coreMs),
    memoryMiBMs: String(memoryMiBMs),
    orphanedMs: String(orphanedMs),
    cost: writeCost(cost),
  }));
}
