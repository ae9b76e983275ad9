import { tlsOf } from './variables';

const EVERYWHERE = { host: '0.0.0.0', port: 7470 };
const TLS = { DROVER_TLS_CERT: 'server.pem', DROVER_TLS_KEY: 'server.key' };

const read = (env: Record<string, string>) => () => tlsOf(env, EVERYWHERE, 'DROVER_LISTEN');

test('beyond loopback, only DROVER_INSECURE=1 does without TLS', () => {
  expect(read({ DROVER_INSECURE: '1' })()).toBeUndefined();
  for (const DROVER_INSECURE of ['0', '']) expect(read({ DROVER_INSECURE })).toThrow('in the clear');
});

test.each(['maybe', 'constructor'])('DROVER_INSECURE=%s is refused, with TLS or without', (DROVER_INSECURE) => {
  expect(read({ DROVER_INSECURE })).toThrow('DROVER_INSECURE must be 1 or 0.');
  expect(read({ DROVER_INSECURE, ...TLS })).toThrow('DROVER_INSECURE must be 1 or 0.');
});
