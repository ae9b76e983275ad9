// The files that were given, and all that has been found inside them so far. Nothing else can be referred to.
import { BadImage, blaming, NotADisk, TooLarge } from './disk';
import { LIKENESS, matchesOf } from './names';
import { wholeFile } from './source';
import { MAX_ENTRIES, tooManyEntries } from './tar';
import { type Member, type UnpackOptions, Unpacker } from './unpacker';

export type GivenFile = Readonly<{ name: string; path: string }>;

/** What macOS adds beside each file, and Hyper-V's file of firmware state, which has the form of a VHD. */
const IGNORED = /(^|\/)\._[^/]*$|\.vmgs$/i;

export const bySize = (a: Member, b: Member): number => a.sizeBytes - b.sizeBytes;

export class Bundle {
  readonly unpacker: Unpacker;
  /** Those that a disk is made of. */
  readonly used = new Set<Member>();
  private readonly all: Member[];
  private readonly damaged = new Map<Member, BadImage>();
  private readonly opened = new Map<Member, readonly Member[] | undefined>();

  private constructor(
    readonly given: readonly Member[],
    readonly tools: UnpackOptions,
  ) {
    this.all = [...given];
    this.unpacker = new Unpacker(tools);
  }

  static async of(files: readonly GivenFile[], tools: UnpackOptions): Promise<Bundle> {
    const members = files.map(async ({ name, path }, index): Promise<Member> => {
      const file = await wholeFile(path);
      return {
        name,
        sizeBytes: file.sizeBytes,
        position: [index],
        inArchive: false,
        load: () => Promise.resolve(file),
      };
    });
    return new Bundle(await Promise.all(members), tools);
  }

  get members(): readonly Member[] {
    return this.all;
  }

  /** What it holds, or `undefined` if it is not packed. */
  async open(member: Member, mayBeBlank: boolean): Promise<readonly Member[] | undefined> {
    if (this.opened.has(member)) return this.opened.get(member);
    const fault = this.damaged.get(member);
    if (fault && !(mayBeBlank && fault instanceof NotADisk)) throw fault;
    const found = await blaming(member.name, this.unpacker.open(member, mayBeBlank));
    const inside = found?.filter(({ name }) => !IGNORED.test(name));
    if (this.all.length + (inside?.length ?? 0) > this.given.length + 2 * MAX_ENTRIES)
      throw Object.assign(tooManyEntries(), { file: member.name });
    this.all.push(...(inside ?? []));
    this.opened.set(member, inside);
    return inside;
  }

  /**
   * Opens the smallest packed file that is left, and gives what it holds, or `undefined` if there is none. One that
   * cannot be opened is passed over: it may be a raw extent that only begins like an archive.
   */
  async openNext(mayBeBlank: boolean): Promise<readonly Member[] | undefined> {
    for (const member of this.all.filter((each) => !this.opened.has(each) && !this.used.has(each)).sort(bySize)) {
      try {
        const inside = await this.open(member, mayBeBlank);
        if (inside) return inside;
      } catch (error) {
        if (!(error instanceof BadImage) || error instanceof TooLarge) throw error;
        this.damaged.set(member, error);
      }
    }
    return undefined;
  }

  /** The file that goes by one of these names, among those that have been found. It is never one of `except`. */
  lookUp(
    names: readonly string[],
    from: Member,
    likeness: number,
    except: readonly Member[] = [from],
  ): Member | undefined {
    // A compressed file may have the very name of what it holds.
    const candidates = this.all.filter(
      (each) => !except.includes(each) && !this.opened.get(each)?.some(({ name }) => name === each.name),
    );
    for (const name of names) {
      const [first, second] = matchesOf(candidates, name, from.name, likeness);
      if (first && !second) return first;
      if (first)
        throw Object.assign(new BadImage('refers to a name that several files have'), {
          file: from.name,
          reference: name,
        });
    }
    return undefined;
  }

  /** The same, but it opens packed files until it is found. */
  async find(
    names: readonly string[],
    from: Member,
    likeness: number,
    except?: readonly Member[],
  ): Promise<Member | undefined> {
    do {
      for (const each of Object.values(LIKENESS).filter((level) => level <= likeness)) {
        const found = this.lookUp(names, from, each, except);
        if (found) return found;
      }
    } while (await this.openNext(true));
    // It may lie in a file that could not be opened.
    const [, fault] = [...this.damaged].find(([member]) => !this.opened.has(member) && !this.used.has(member)) ?? [];
    if (fault) throw fault;
    return undefined;
  }
}
