import { ticketFor, tokenIn } from './tickets';

const ticket = ticketFor('id.secret', 1000, 'key');

test('a ticket gives its token until it expires, and does not show it', () => {
  expect([tokenIn(ticket, 999, 'key'), tokenIn(ticket, 1000, 'key')]).toEqual(['id.secret', undefined]);
  expect(Buffer.from(ticket.split('.')[1]!, 'base64url').includes('secret')).toBe(false);
});

test("a ticket that is cut short, empty or another cluster's gives nothing", () => {
  const tokens = [tokenIn(ticket.slice(0, -2), 0, 'key'), tokenIn('', 0, 'key'), tokenIn(ticket, 0, 'other')];
  expect(tokens).toEqual([undefined, undefined, undefined]);
});
