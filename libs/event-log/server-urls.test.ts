import { serverUrlsOf } from './server-urls';

test.each([
  ['postgres://u:p@a/db', ['postgres://u:p@a/db']],
  ['postgresql:///db?host=/run/postgresql', ['postgresql:///db?host=/run/postgresql']],
  ['postgres://a:1,[::1]:2', ['postgres://a:1', 'postgres://[::1]:2']],
  ['postgres://u:p,@q@a:1,b/db?x=c@d,e', ['postgres://u:p,@q@a:1/db?x=c@d,e', 'postgres://u:p,@q@b/db?x=c@d,e']],
  ['postgres://u@a,/db', undefined],
  ['postgres://u@a:1,b:port/db', undefined],
  ['mysql://a/db', undefined],
])('the servers of %s', (url, servers) => {
  expect(serverUrlsOf(url)).toEqual(servers);
});
