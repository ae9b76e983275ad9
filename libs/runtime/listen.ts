export type ListenAddress = Readonly<{ host: string; port: number }>;

export const LISTEN_FORM = 'ADDRESS:PORT, such as 127.0.0.1:7470 or [::1]:7470';

/** A port alone is one on loopback. */
export function readListenAddress(text: string): ListenAddress | undefined {
  const [, v6, name, digits] = /^(?:(?:\[([\da-f:.]+)\]|([\w.-]+))?:)?(\d{1,5})$/i.exec(text) ?? [];
  const port = Number(digits);
  return port <= 65_535 ? { host: v6 ?? name ?? '127.0.0.1', port } : undefined;
}

export const isLoopback = ({ host }: ListenAddress): boolean => /^(localhost|127(\.\d{1,3}){3}|::1)$/i.test(host);

/** As it stands in a URL. */
export const formatAddress = ({ host, port }: ListenAddress): string =>
  `${host.includes(':') ? `[${host}]` : host}:${port}`;
