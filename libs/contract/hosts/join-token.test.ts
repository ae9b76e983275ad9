import { decodeJoinToken, encodeJoinToken } from '..';

const parts = { url: 'https://drover.example:7470/é?a=b', host: 'a1b2', secret: 's3-cr_et' };
const token = encodeJoinToken(parts);

test('a join token is one word of a shell, and survives the white space of a paste', () => {
  expect(token).toMatch(/^[\w.-]+$/);
  expect(decodeJoinToken(` ${token}\n`)).toEqual(parts);
});

test.each([
  ['nothing', ''],
  ['another kind of token', token.replace('drover-join', 'drover')],
  ['a token that was cut short', token.slice(0, token.lastIndexOf('.'))],
  ['a token with a part too many', `${token}.more`],
  ['a token with no URL in it', encodeJoinToken({ ...parts, url: 'not a url' })],
])('%s is not a join token', (_what, text) => {
  expect(decodeJoinToken(text)).toBeUndefined();
});
