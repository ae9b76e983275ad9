// Charm URLs: `cs:[~user/]series/name[-revision]` or `local:series/name[-revision]`.

export type CharmUrl = Readonly<{
  schema: 'cs' | 'local';
  user: string | null;
  series: string;
  name: string;
  revision: number | null;
}>;

export const CHARM_NAME_RULE =
  'lower-case letters and digits in parts joined by "-", starting with a letter, with a letter in every part';

/** Services follow the same rule. No part is all digits, so a revision or a unit's number can be told from it. */
export const isCharmName = (text: string): boolean =>
  /^[a-z]/.test(text) && text.split('-').every((part) => /^[a-z0-9]+$/.test(part) && /[a-z]/.test(part));

export const isSeries = (text: string): boolean => /^[a-z][a-z0-9-]*$/.test(text);

const URL_PARTS = /^(?:(\w+):)?(?:~([^/]*)\/)?(?:([^/]*)\/)?([^/]*?)(?:-(\d{1,9}))?$/;

/** With a `defaultSeries`, short forms are completed. Gives `undefined` for what is no charm URL. */
export function parseCharmUrl(text: string, defaultSeries?: string): CharmUrl | undefined {
  const [, schema = defaultSeries && 'cs', user = null, series = defaultSeries ?? '', name = '', revision] =
    URL_PARTS.exec(text) ?? [];
  if ((schema !== 'cs' && schema !== 'local') || !isSeries(series) || !isCharmName(name)) return undefined;
  if (user !== null && (schema === 'local' || !/^[a-z0-9][a-zA-Z0-9+.-]+$/.test(user))) return undefined;
  return { schema, user, series, name, revision: revision === undefined ? null : Number(revision) };
}

export const formatCharmUrl = ({ schema, user, series, name, revision }: CharmUrl): string =>
  `${schema}:${user === null ? '' : `~${user}/`}${series}/${name}${revision === null ? '' : `-${revision}`}`;
