import { unitSettings } from './unit-settings';

test('a word that systemd would split is quoted', () => {
  expect(unitSettings('', { flags: ['--shared-dir', '/mnt/my $disk'] }).file).toBe(
    `DROVER_FLAGS='--shared-dir "/mnt/my $disk"'\n`,
  );
});

test.each(["/it's", '/a"b', '/a\\b', '/a\nLD_PRELOAD=x'])('%j is refused', (path) => {
  expect(() => unitSettings('', { flags: ['--shared-dir', path] })).toThrow('cannot hold quotes');
});

test('new flags join the old, an old token goes, and other lines stay', () => {
  const earlier = '# mine\nDROVER_JOIN_TOKEN=old\nDROVER_FLAGS=--cores 2\nDROVER_METRICS_TOKEN=abc\n';
  expect(unitSettings(earlier, { flags: ['--memory', '2G'] }).file).toBe(
    "# mine\nDROVER_METRICS_TOKEN=abc\nDROVER_FLAGS='--cores 2 --memory 2G'\n",
  );
});

test.each([
  ['--cores 2', '--cores 2'],
  [`'--dhcp-leases "/a b"'`, '--dhcp-leases "/a b"'],
  [`"--dhcp-leases '/a b'"`, '--dhcp-leases "/a b"'],
])('with no new flags, %s stays', (value, flags) => {
  expect(unitSettings(`DROVER_FLAGS=${value}\n`, { flags: [] }).flags).toBe(flags);
});

test('shared storage that was found is used only if no flag names another', () => {
  const flagsOf = (earlier: string, ...flags: string[]) => unitSettings(earlier, { flags }, '/srv/drover').flags;
  expect(flagsOf('DROVER_FLAGS=--cores 2')).toBe('--cores 2 --shared-dir /srv/drover');
  expect(flagsOf('DROVER_FLAGS=--shared-dir=/mnt')).toBe('--shared-dir=/mnt');
  expect(flagsOf('', '--shared-dir', '/mnt')).toBe('--shared-dir /mnt');
});

test('a flag replaces all its earlier uses and no other flag, unless all are reset', () => {
  const earlier = `DROVER_FLAGS='--dhcp-leases "/a --b" --isolate-guests --dhcp-leases /c --cores=2 --memory 1G'`;
  const flags = ['--dhcp-leases', '/d', '--cores', '4'];
  expect(unitSettings(earlier, { flags }).flags).toBe('--dhcp-leases /d --isolate-guests --cores 4 --memory 1G');
  expect(unitSettings(earlier, { flags, reset: true }).flags).toBe('--dhcp-leases /d --cores 4');
});
