// Decimals as whole numbers of some small unit, since money must not pass through a float.

/** `text` has no more than `places` digits after its point. */
export function readDecimal(text: string, places: number): bigint {
  const [whole = '', fraction = ''] = text.split('.');
  return BigInt(whole + fraction.padEnd(places, '0'));
}

/** With no exponent, and no zeros at the end. */
export function writeDecimal(units: bigint, places: number): string {
  const digits = String(units).padStart(places + 1, '0');
  const point = digits.length - places;
  const fraction = digits.slice(point).replace(/0+$/, '');
  return digits.slice(0, point) + (fraction && `.${fraction}`);
}

/** A half rounds up. */
export const roundedQuotient = (dividend: bigint, divisor: bigint): bigint =>
  (2n * dividend + divisor) / (2n * divisor);
