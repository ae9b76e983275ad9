// The calendar of a time zone. Its months and days begin at its own midnight, and a day there may have 23 hours, or 25.
import { DateTime, type DateObjectUnits, FixedOffsetZone, IANAZone, type Zone as Rules } from 'luxon';

export const ZONE_FORMS = 'a time zone such as Europe/Paris, -05:00 or UTC';

/** A "+" that was not escaped in a URL arrives as a space. */
const OFFSET = /^(?:utc|gmt)?([-+ ])([01]?\d|2[0-3])(?::?([0-5]\d))?$/i;

/** A name has a slash. One such as IST or CST stands for several zones, and is not read. */
const NAME = /^[a-z]+(?:\/[\w+-]+){1,2}$/i;

/** Asking the system for its own takes longer than all else here. */
const LOCALE = 'en-US';

export class Zone {
  static readonly UTC = new Zone('UTC', FixedOffsetZone.utcInstance);

  private constructor(
    readonly name: string,
    private readonly rules: Rules,
  ) {}

  static read(text: string): Zone | undefined {
    if (/^(z|utc|gmt)$/i.test(text)) return Zone.UTC;
    const [, sign, hours, minutes = '0'] = OFFSET.exec(text) ?? [];
    if (sign !== undefined) {
      const rules = FixedOffsetZone.instance((sign === '-' ? -1 : 1) * (Number(hours) * 60 + Number(minutes)));
      return rules.offset(0) === 0 ? Zone.UTC : new Zone(rules.formatOffset(0, 'short'), rules);
    }
    // Luxon keeps every spelling that it is given.
    return NAME.test(text) && IANAZone.isValidZone(text)
      ? new Zone(text, IANAZone.create(text.toLowerCase()))
      : undefined;
  }

  /** What its calendar and clocks show. */
  local(ms: number): DateTime {
    return DateTime.fromMillis(ms, { zone: this.rules, locale: LOCALE });
  }

  /** Gives nothing for a date that does not exist. A time that the clocks skip is read as if they had not yet. */
  instant(shown: DateObjectUnits): number | undefined {
    const time = DateTime.fromObject(shown, { zone: this.rules, locale: LOCALE });
    // Luxon would choose between the two readings of a repeated hour by today's offset.
    return time.isValid ? Math.min(...time.getPossibleOffsets().map((each) => each.toMillis())) : undefined;
  }

  /** `later` counts months on from the one that has `ms` in it. */
  monthStart(ms: number, later = 0): number {
    const { year, month } = this.local(ms).set({ day: 15 }).plus({ months: later });
    return this.instant({ year, month }) ?? NaN;
  }
}
