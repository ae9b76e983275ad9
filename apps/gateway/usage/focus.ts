// The FinOps Open Cost and Usage Specification, 1.2: its mandatory columns, and the conditional ones that apply to a
// provider of resources with tags, unit prices and sub accounts. An empty cell is a null.
import { isoTime, type Zone } from '#libs/contract';
import {
  type Charge,
  HOUR_MS,
  type Labels,
  MIB_PER_GIB,
  NO_CHARGE,
  PRICE_PLACES,
  readDecimal,
  roundedQuotient,
  type StatementLine,
  type Term,
  writeDecimal,
} from '#libs/domain';
import { printableJson } from '#libs/runtime';
import { csvOf, type FindLabels } from './csv';
import type { Statement } from './statements';

const QUANTITY_PLACES = 12;
const ROWS_AT_ONCE = 250;

const SKUS = [
  { id: 'core', meter: 'Cores', unit: 'Core-Hours', price: 'coreHour', amount: 'coreMs', perUnit: HOUR_MS },
  {
    id: 'memory',
    meter: 'Memory',
    unit: 'GiB-Hours',
    price: 'memoryGiBHour',
    amount: 'memoryMiBMs',
    perUnit: HOUR_MS * MIB_PER_GIB,
  },
] as const;

type Sku = (typeof SKUS)[number];

/** The format has no fractions of a second, so a charge's period is widened to whole ones. */
const timeOf = (ms: number, round = Math.floor): string => isoTime(round(ms / 1000) * 1000).replace('.000', '');

type Dates = Readonly<Record<'month' | 'nextMonth' | 'from' | 'to', string>>;

const datesOf = ({ from, to }: Term, zone: Zone): Dates => ({
  month: timeOf(zone.monthStart(from)),
  nextMonth: timeOf(zone.monthStart(from, 1)),
  from: timeOf(from),
  to: timeOf(to, Math.ceil),
});

type Priced = Readonly<{ quantity: string; unitPrice: string; cost: string }>;

type Entry = Priced &
  Readonly<{ cluster: string; line: StatementLine; dates: Dates; currency: string; sku: Sku; labels: Labels }>;

const COLUMNS: Readonly<Record<string, (entry: Entry) => string | null | undefined>> = {
  BilledCost: ({ cost }) => cost,
  BillingAccountId: ({ cluster }) => cluster,
  BillingAccountName: () => null,
  BillingCurrency: ({ currency }) => currency,
  BillingPeriodEnd: ({ dates }) => dates.nextMonth,
  BillingPeriodStart: ({ dates }) => dates.month,
  ChargeCategory: () => 'Usage',
  ChargeClass: () => null,
  ChargeDescription: ({ sku }) => `${sku.meter} of a virtual machine`,
  ChargeFrequency: () => 'Usage-Based',
  ChargePeriodEnd: ({ dates }) => dates.to,
  ChargePeriodStart: ({ dates }) => dates.from,
  ConsumedQuantity: ({ quantity }) => quantity,
  ConsumedUnit: ({ sku }) => sku.unit,
  ContractedCost: ({ cost }) => cost,
  ContractedUnitPrice: ({ unitPrice }) => unitPrice,
  EffectiveCost: ({ cost }) => cost,
  InvoiceId: () => null,
  InvoiceIssuerName: () => 'drover',
  ListCost: ({ cost }) => cost,
  ListUnitPrice: ({ unitPrice }) => unitPrice,
  PricingCategory: () => 'Standard',
  PricingQuantity: ({ quantity }) => quantity,
  PricingUnit: ({ sku }) => sku.unit,
  ProviderName: () => 'drover',
  PublisherName: () => 'drover',
  ResourceId: ({ line }) => line.id,
  ResourceName: ({ line }) => line.name,
  ResourceType: () => 'Virtual Machine',
  ServiceCategory: () => 'Compute',
  ServiceName: () => 'Instances',
  ServiceSubcategory: () => 'Virtual Machines',
  SkuId: ({ sku }) => sku.id,
  SkuMeter: ({ sku }) => sku.meter,
  SkuPriceDetails: () => null,
  SkuPriceId: ({ sku }) => sku.price,
  SubAccountId: ({ line }) => line.owners?.project.id,
  SubAccountName: ({ line }) => line.owners?.project.name,
  Tags: ({ labels }) => (Object.keys(labels).length > 0 ? printableJson(labels) : null),
  x_User: ({ line }) => line.owners?.user.name,
  x_UserId: ({ line }) => line.owners?.user.id,
};

/** Some readers take a column without points for one of integers. */
const decimal = (units: bigint, places: number): string => writeDecimal(units, places).replace(/^\d+$/, '$&.0');

/** A cost must be the very product of the price and the quantity that are shown, so only the quantity is rounded. */
function priced(sku: Sku, { prices }: Term, charge: Charge): Priced {
  const quantity = roundedQuotient(charge[sku.amount] * 10n ** BigInt(QUANTITY_PLACES), sku.perUnit);
  const unitPrice = readDecimal(prices[sku.price], PRICE_PLACES);
  return {
    quantity: decimal(quantity, QUANTITY_PLACES),
    unitPrice: decimal(unitPrice, PRICE_PLACES),
    cost: decimal(quantity * unitPrice, QUANTITY_PLACES + PRICE_PLACES),
  };
}

/** The statement is by instance, and its terms are cut where months begin. */
export async function* usageFocus(
  statement: Statement,
  cluster: string,
  findLabels: FindLabels,
): AsyncGenerator<string> {
  const cells = Object.values(COLUMNS);
  const dated = statement.terms.map((term) => ({ term, dates: datesOf(term, statement.zone) }));
  yield csvOf([Object.keys(COLUMNS)]);
  for await (const page of statement.pages) {
    const labelsBefore = await findLabels(page);
    for (const [index, { term, dates }] of dated.entries()) {
      const shared = { cluster, dates, currency: term.prices.currency };
      const entries = page.flatMap((line): Entry[] => {
        const charge = line.charges[index] ?? NO_CHARGE;
        const labels = labelsBefore(line.id, term.to);
        return SKUS.filter(({ amount }) => charge[amount] > 0n).map((sku) => ({
          ...shared,
          line,
          sku,
          labels,
          ...priced(sku, term, charge),
        }));
      });
      while (entries.length > 0)
        yield csvOf(entries.splice(0, ROWS_AT_ONCE).map((entry) => cells.map((cell) => cell(entry) ?? null)));
    }
  }
}
