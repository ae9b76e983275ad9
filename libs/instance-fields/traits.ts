/** `count` and `size` are whole numbers above 0, and a size is in MiB. An array gives the choices. */
export type Kind = 'flag' | 'integer' | 'count' | 'size' | 'text' | readonly string[] | ListOf<string>;

/** Several of these choices, in order. */
type ListOf<Choice> = Readonly<{ listOf: readonly Choice[] }>;

type KindOf<Value> = [Value] extends [boolean]
  ? 'flag'
  : [Value] extends [number]
    ? 'integer' | 'count' | 'size'
    : [Value] extends [string]
      ? 'text' | readonly Value[]
      : [Value] extends [readonly (infer Choice extends string)[]]
        ? ListOf<Choice>
        : never;

/** A field of a simple kind. Its CLI flag and its schemas on the wire follow from its kind. */
export type Plain<OfKind = Kind> = Readonly<{
  kind: OfKind;
  help: string;
  /** For `--help`, where the default depends on something else. */
  defaultHelp?: string;
  /** Its heading in `instance show`, if its name in words would not do. */
  label?: string;
}>;

export type Traits = Readonly<{
  /**
   * When it may change.
   * - `any-time`: a group gives a new value to its members in place. For any other field it replaces them.
   * - `no-run`: the host of a run was chosen by it.
   * - `next-boot`: at any time, but a run or saved memory keeps what it has, until its host applies the change live or it
   *   boots again. Meanwhile the change is pending.
   * - `stopped`: there must be no run and no saved memory.
   * - `unbuilt`: only before the instance is first placed.
   */
  changes: 'any-time' | 'no-run' | 'next-boot' | 'stopped' | 'unbuilt' | 'never';
  /**
   * How its host gets it, and tells it back to a log that has lost the instance.
   * - `spec`: as it is, in the spec that a run is started from.
   * - `preferences`: in a run's orders, after each change.
   * - `custom`: in another form, which `specOf` in libs/control makes.
   */
  sentIn: 'spec' | 'preferences' | 'custom';
  /** Each member of a group has its own, whatever the template says later. */
  perMember?: true;
}>;

export type Field<Value> = Traits &
  (Plain<KindOf<NonNullable<Value>>> | Readonly<{ kind: 'custom' }>) &
  Readonly<{
    /**
     * It never changes once it is released. An instance from before the field has this value, and groups' hashes and
     * hosts' records leave it out. To give new instances another, do so in `withDefaults` in libs/domain.
     */
    default: Value;
  }>;
