export type FstabEntry = Readonly<{
  source: string;
  /** The names in the path of the mount point. */
  at: readonly string[];
  isBind: boolean;
  /** The option that picks a subvolume of btrfs. */
  subvolume?: string;
}>;

const MAX_ENTRIES = 256;

export const namesIn = (path: string): string[] => path.split('/').filter((name) => name !== '' && name !== '.');

const decode = (field: string): string =>
  field.replace(/\\([0-3][0-7]{2})/g, (_, octal: string) => String.fromCharCode(parseInt(octal, 8)));

/** Gives what is mounted at boot below the root. Of two entries for one place, the later comes first, as it is on top. */
export function parseFstab(text: string): FstabEntry[] {
  const entries = text.split('\n').flatMap((line) => {
    const [source = '', point = '', , list = ''] = (line.match(/[^ \t\r]+/g) ?? []).map(decode);
    const options = list.split(',');
    const at = namesIn(point);
    if (source.startsWith('#') || !point.startsWith('/') || at.length === 0 || options.includes('noauto')) return [];
    const subvolume = ['subvol=', 'subvolid='].flatMap((name) => options.filter((each) => each.startsWith(name))).at(0);
    return [{ source, at, isBind: options.includes('bind') || options.includes('rbind'), subvolume }];
  });
  return entries.slice(0, MAX_ENTRIES).reverse();
}
