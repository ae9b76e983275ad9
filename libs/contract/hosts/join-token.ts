/** What a join token carries. `host` is the host's id, and `pin` the SHA-256 in hex of the certificate authority to trust. */
export type JoinToken = Readonly<{ url: string; host: string; secret: string; pin?: string }>;

const PATTERN = /^drover-join\.([\w-]+)\.([\w-]+)\.(?:([0-9a-f]{64})\.)?([\w-]+)$/;

export const encodeJoinToken = ({ url, host, pin, secret }: JoinToken): string =>
  ['drover-join', Buffer.from(url).toString('base64url'), host, pin, secret].filter(Boolean).join('.');

export function decodeJoinToken(token: string): JoinToken | undefined {
  const [, address, host, pin, secret] = PATTERN.exec(token.trim()) ?? [];
  if (address === undefined || host === undefined || secret === undefined) return undefined;
  const url = Buffer.from(address, 'base64url').toString();
  return URL.canParse(url) ? { url, host, secret, pin } : undefined;
}
