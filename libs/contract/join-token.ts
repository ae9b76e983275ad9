/** What a join token carries. `host` is the host's id. */
export type JoinToken = Readonly<{ url: string; host: string; secret: string }>;

const PATTERN = /^drover-join\.([\w-]+)\.([\w-]+)\.([\w-]+)$/;

export const encodeJoinToken = ({ url, host, secret }: JoinToken): string =>
  `drover-join.${Buffer.from(url).toString('base64url')}.${host}.${secret}`;

export function decodeJoinToken(token: string): JoinToken | undefined {
  const [, address, host, secret] = PATTERN.exec(token.trim()) ?? [];
  if (address === undefined || host === undefined || secret === undefined) return undefined;
  const url = Buffer.from(address, 'base64url').toString();
  return URL.canParse(url) ? { url, host, secret } : undefined;
}
