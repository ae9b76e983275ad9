import { parse } from 'csv-parse/sync';
import { Zone } from '#libs/contract';
import { chargesOf, NO_USAGE, termsOf } from '#libs/domain';
import { asText, usageCsv } from './csv';
import { usageFocus } from './focus';
import { usageJson } from './json';
import { monthStartsIn } from './period';
import type { Statement } from './statements';

const at = Date.parse;

/** One instance that runs throughout, with memory at 0.003 and a core's price changing at these times. */
function statementOf(
  from: number,
  to: number,
  size: object,
  corePrices: Record<string, string>,
  zone = Zone.UTC,
): Statement {
  const changes = Object.entries(corePrices).map(([time, coreHour]) => ({
    at: at(time),
    prices: { currency: 'EUR', coreHour, memoryGiBHour: '0.003' },
  }));
  const terms = termsOf(changes, from, to, monthStartsIn({ from, to, zone }));
  const charges = chargesOf([{ ...NO_USAGE, at: 0, cores: 2, memoryMiB: 512, orphans: 0, ...size }], terms);
  const owners = { project: { id: 'p1', name: 'shop' }, user: { id: 'u1', name: 'ann' } };
  const line = { id: 'abc', name: 'web', serial: 1, charges, owners };
  async function* pages() {
    yield [line];
  }
  return { from, to, zone, final: true, terms, totals: charges, pages: pages() };
}

async function textOf(parts: AsyncIterable<string>): Promise<string> {
  let text = '';
  for await (const part of parts) text += part;
  return text;
}

test('JSON keeps digits that a float would lose', async () => {
  const statement = statementOf(0, 99_999_999_999, { cores: 1, memoryMiB: 1_000_000_001 }, { '1970-01-01': '0.1' });
  expect(await textOf(usageJson(statement, 'EUR'))).toContain(
    '"coreSeconds":99999999.999,"memoryMiBSeconds":100000000098999999.999,"orphanedSeconds":0,"cost":"81382986.19167749"',
  );
});

test('FOCUS has a row for each meter, price and month, whose cost is its price times its quantity', async () => {
  const prices = { '2025-06-01': '0.02', '2026-01-01T00:20:00.500Z': '5' };
  const statement = statementOf(at('2025-12-31T23:00Z'), at('2026-01-01T01:20:00.500Z'), {}, prices);
  const labelsBefore = (_id: string, time: number) => (time > at('2026-01-01') ? { team: 'a,"b"' } : {});
  const rows: any[] = parse(await textOf(usageFocus(statement, 'c1', async () => labelsBefore)), { columns: true });
  const shown =
    'BillingPeriodStart BillingPeriodEnd ChargePeriodStart ChargePeriodEnd PricingQuantity PricingUnit ListUnitPrice BilledCost Tags';
  const [december, january] = [
    '2025-12-01T00:00:00Z 2026-01-01T00:00:00Z',
    '2026-01-01T00:00:00Z 2026-02-01T00:00:00Z',
  ];
  const tags = '{"team":"a,\\"b\\""}';
  expect(rows.map((row) => shown.replace(/\w+/g, (column) => row[column]))).toEqual([
    `${december} 2025-12-31T23:00:00Z 2026-01-01T00:00:00Z 2.0 Core-Hours 0.02 0.04 `,
    `${december} 2025-12-31T23:00:00Z 2026-01-01T00:00:00Z 0.5 GiB-Hours 0.003 0.0015 `,
    `${january} 2026-01-01T00:00:00Z 2026-01-01T00:20:01Z 0.666944444444 Core-Hours 0.02 0.01333888888888 ${tags}`,
    `${january} 2026-01-01T00:00:00Z 2026-01-01T00:20:01Z 0.166736111111 GiB-Hours 0.003 0.000500208333333 ${tags}`,
    `${january} 2026-01-01T00:20:00Z 2026-01-01T01:20:01Z 2.0 Core-Hours 5.0 10.0 ${tags}`,
    `${january} 2026-01-01T00:20:00Z 2026-01-01T01:20:01Z 0.5 GiB-Hours 0.003 0.0015 ${tags}`,
  ]);

  const mandatory = `BilledCost BillingAccountId BillingAccountName BillingCurrency BillingPeriodEnd BillingPeriodStart
    ChargeCategory ChargeClass ChargeDescription ChargePeriodEnd ChargePeriodStart ContractedCost EffectiveCost
    InvoiceIssuerName ListCost PricingQuantity PricingUnit ProviderName PublisherName ServiceCategory ServiceName`;
  expect(mandatory.split(/\s+/).filter((column) => !rows[0][column])).toEqual(['BillingAccountName', 'ChargeClass']);
  expect(rows.slice(0, 2).map((row) => `${row.SkuId} ${row.SkuPriceId}`)).toEqual([
    'core coreHour',
    'memory memoryGiBHour',
  ]);
  expect(rows[0]).toMatchObject({
    BillingAccountName: '',
    ChargeClass: '',
    SubAccountId: 'p1',
    SubAccountName: 'shop',
    x_User: 'ann',
    x_UserId: 'u1',
  });
});

test("CSV and FOCUS spell out a label's control characters, which read back the same", async () => {
  const labels = { note: 'a\x9b2J\u202e\u200f\x1b\x7f' };
  const statement = () => statementOf(0, 1000, {}, { '1970-01-01': '1' });
  const findLabels = async () => () => labels;
  const files = {
    labels: await textOf(usageCsv(statement(), 'EUR', 'instance', findLabels)),
    Tags: await textOf(usageFocus(statement(), 'c1', findLabels)),
  };
  for (const [column, file] of Object.entries(files)) {
    expect(file).toMatch(/^[ -~\r\n]+$/);
    expect(JSON.parse(parse<any>(file, { columns: true })[0][column])).toEqual(labels);
  }
});

test('in CSV a name that looks like a number is marked as text, and an id is left as it is', async () => {
  const statement = statementOf(0, 1000, {}, { '1970-01-01': '1' });
  const owners = { project: { id: '1'.repeat(20), name: '2e3' }, user: { id: 'u1', name: 'ann' } };
  const pages = [[{ id: `1e${'2'.repeat(18)}`, name: '007', serial: 1, charges: statement.totals, owners }]];
  const file = await textOf(usageCsv({ ...statement, pages }, 'EUR', 'instance', async () => () => ({})));
  expect(parse(file, { columns: true })).toMatchObject([
    { key: pages[0][0].id, name: "'007", project: "'2e3", projectId: owners.project.id },
  ]);
});

test('what a spreadsheet would take for a formula, a number or a date is marked as text, and nothing else', () => {
  const odd = [
    '=1+1',
    '+1',
    '-a',
    '@a',
    '\tx',
    "'a",
    '007',
    '1e5',
    '1E-5',
    '1.10',
    '1-2',
    '2026-01-05',
    'mar-1',
    '1-Sept',
    'DEC1',
    'true',
  ];
  expect(odd.map(asText)).toEqual(odd.map((text) => `'${text}`));
  const plain = ['web-1', 'may', 'march-hare-1', 'e5', '3f9a0c1d2e4b5a697887', '{"a":"=1"}'];
  expect(plain.map(asText)).toEqual(plain);
});

test("FOCUS bills by the months of the period's zone, and writes their ends in UTC", async () => {
  const [from, to] = [at('2026-10-31T22:00Z'), at('2026-11-01T01:00Z')];
  const statement = statementOf(from, to, { memoryMiB: 0 }, { '2026-01-01': '1' }, Zone.read('Europe/Paris'));
  const rows: any[] = parse(await textOf(usageFocus(statement, 'c1', async () => () => ({}))), { columns: true });
  expect(rows.map((row) => `${row.BillingPeriodStart} ${row.BillingPeriodEnd} ${row.BilledCost}`)).toEqual([
    '2026-09-30T22:00:00Z 2026-10-31T23:00:00Z 2.0',
    '2026-10-31T23:00:00Z 2026-11-30T23:00:00Z 4.0',
  ]);
});
