import { formatCharmUrl, parseCharmUrl } from '#libs/domain';
import { testCases } from './cases.testing';

testCases('charm-url.json', ({ input, defaultSeries, expected }: any) => {
  const url = parseCharmUrl(input, defaultSeries);
  expect(url && { ...url, url: formatCharmUrl(url) }).toEqual(expected);
});
