/** A range of its host's addresses that a guest may reach, on one port or on all. */
export type HostAccess = Readonly<{ address: string; prefix: number; port: number | null }>;

const RANGE_4 = String.raw`(?<address>[\d.]+)(?:/(?<prefix>\d{1,2}))?`;
const RANGE_6 = String.raw`(?<address>[\da-f]*:[\da-f:]+)(?:/(?<prefix>\d{1,3}))?`;
const PORT = String.raw`(?::(?<port>[1-9]\d{0,4}))?`;

const FORMS = [
  { pattern: new RegExp(`^${RANGE_4}${PORT}$`), bits: 32 },
  { pattern: new RegExp(`^${RANGE_6}$`, 'i'), bits: 128 },
  { pattern: new RegExp(String.raw`^\[${RANGE_6}\]${PORT}$`, 'i'), bits: 128 },
];

/** Takes an entry of `allowHost` apart, such as 127.0.0.1:5432, 10.1.0.0/24 or [::1]:80. The API checks the address. */
export function readHostAccess(entry: string): HostAccess | undefined {
  for (const { pattern, bits } of FORMS) {
    const { address, prefix = bits, port } = pattern.exec(entry)?.groups ?? {};
    if (address === undefined || Number(prefix) > bits || Number(port) > 65_535) continue;
    return { address: address.toLowerCase(), prefix: Number(prefix), port: port === undefined ? null : Number(port) };
  }
  return undefined;
}
