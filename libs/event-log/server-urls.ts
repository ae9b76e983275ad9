/** What comes before the hosts, the hosts, and the rest. A password may hold an `@` or a comma. */
const PARTS = /^(postgres(?:ql)?:\/\/(?:[^/?#]*@)?)([^/?#]*)(.*)$/s;

/** A URL for each server that `postgres://USER@A:PORT,B:PORT/DATABASE` names, or `undefined` if it is no such URL. */
export function serverUrlsOf(url: string): string[] | undefined {
  const [, login, list = '', rest = ''] = PARTS.exec(url) ?? [];
  const hosts = list.split(',');
  if (login === undefined || (hosts.length > 1 && hosts.includes(''))) return undefined;
  const urls = hosts.map((host) => login + host + rest);
  return urls.every((each) => URL.canParse(each)) ? urls : undefined;
}
