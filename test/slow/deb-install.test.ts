// Builds the Debian package, and has dpkg install it on a machine of namespaces, whose /usr is an overlay with no
// Node.js. A script stands in for systemctl, and notes what the package's scripts ask of it.
import { copyFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { VERSION } from '#libs/runtime';
import { type Machine, Site } from '../support/machines';
import { Lab } from '../support/namespaces';
import { Program, ROOT } from '../support/program';

const BARE = `
  mkdir /run/usr && mount -t tmpfs usr /run/usr && mkdir /run/usr/upper /run/usr/work
  mount -t overlay -o lowerdir=/usr,upperdir=/run/usr/upper,workdir=/run/usr/work usr /usr
  rm -f /usr/{,local/}bin/{node,nodejs,drover}
  mount -t tmpfs opt /opt && mount -t tmpfs -o mode=700 root /root
  mkdir -p /var/lib/dpkg/{info,updates} /run/systemd/system && touch /var/lib/dpkg/status`;

const SYSTEMCTL = `
  install /dev/stdin /usr/local/bin/systemctl <<'END'
#!/bin/bash
[ $1 = list-units ] || { echo "$*" >>/run/asked; exit; }
for unit in drover-agent.service drover-guests.service drover@gateway.service; do
  for pattern; do [[ $unit != $pattern ]] || echo "$unit loaded active running"; done
done
END`;

const INSTALL = 'dpkg --force-depends --install /srv/packages/drover.deb';

const lab = new Lab();
let machine: Machine;

const askedBy = (script: string) => machine.sh(`: >/run/asked; ${script} >&2; cat /run/asked`);

beforeAll(async () => {
  const command = [process.execPath, 'scripts/deb/main.mjs', '--revision', '99'];
  const built = await new Program(command, { cwd: ROOT }).endsWithin(300_000);
  const deb = join(ROOT, 'dist', `drover_${VERSION}-99_amd64.deb`);
  expect(built).toMatchObject({ status: 0, stdout: `${deb}\n` });
  const site = await Site.open(lab);
  copyFileSync(deb, join(site.folder('packages'), 'drover.deb'));
  rmSync(deb);
  machine = await site.add(1, { '/srv/packages': site.folder('packages') });
  await machine.sh(BARE + SYSTEMCTL);
}, 400_000);

afterAll(() => lab.remove());

test('it is not installed while another user has one of its ids', async () => {
  await machine.sh('useradd --uid 7470 other');
  expect(await machine.sh(`! ${INSTALL} 2>&1`)).toContain('The user drover needs the id 7470, which other has');
  await machine.sh('test ! -e /usr/bin/drover; sed -i /^other:/d /etc/{passwd,shadow,group,gshadow}');
});

test('it makes its users and folders, leaves a user that is there, and starts nothing', async () => {
  await machine.sh('useradd --uid 7999 drover-qemu');
  expect(await askedBy(INSTALL)).toBe('daemon-reload\n');
  expect(await machine.sh('id -u drover; id -u drover-qemu')).toBe('7470\n7999\n');
  expect(await machine.sh('stat -c "%U %a" /etc/drover /var/{lib,cache}/drover')).toBe('drover 700\n'.repeat(3));
  expect(await machine.sh('systemd-analyze verify --recursive-errors=no /lib/systemd/system/drover* 2>&1')).toBe('');
});

test('with no other Node.js and an empty cache, an ordinary user boots a guest over TLS', async () => {
  expect(await machine.sh('! command -v node && drover --version && drover setup')).toBe(`${VERSION}\n`);
  const asDrover = 'runuser -u drover -- env -C / XDG_CACHE_HOME=/var/cache drover';
  await machine.spawn(`${asDrover} up --hosts 1 --tls --listen 10.0.0.1:7470`.split(' ')).prints(/drover is ready/);
  try {
    const cluster = '/var/lib/drover/.local/share/drover';
    expect(await machine.sh(`tr '\\0' ' ' </proc/$(cut -d' ' -f1 ${cluster}/lock)/cmdline`)).toMatch(
      /^\/usr\/lib\/drover\/node\/bin\/node --no-memory-reducer /,
    );
    await machine.sh(`${asDrover} instance create web-1 --image tiny --memory 128M`);
    expect(await machine.sh(`${asDrover} instance exec web-1 -- uname -s`)).toBe('Linux\n');
    const styles = `curl -fsS --cacert ${cluster}/ca.pem https://10.0.0.1:7470/docs/swagger-ui.css`;
    expect(await machine.sh(styles)).toContain('.swagger-ui');
  } finally {
    await machine.sh(`${asDrover} down`);
  }
}, 400_000);

test('an upgrade restarts the running units, but not the one that stops guests', async () => {
  expect(await askedBy(INSTALL)).toBe('daemon-reload\nrestart drover-agent.service drover@gateway.service\n');
});

test('removal is refused while a guest of a unit runs', async () => {
  const withGuest = `mount -t tmpfs proc /proc; mkdir /proc/7; echo qemu-system-x86 >/proc/7/comm
    echo 0::/system.slice/drover-agent.service >/proc/7/cgroup; ! dpkg --remove drover 2>&1`;
  expect(await machine.sh(`unshare --mount sh -ec '${withGuest}'`)).toContain('guests are running on this host');
  await machine.sh('drover --version');
});

test('a purge stops the units, and keeps the data', async () => {
  // The real /proc would show any guests of the machine that runs this test.
  const purge = `unshare --pid --fork --mount-proc dpkg --purge drover`;
  expect((await askedBy(purge)).trim().split('\n')).toEqual([
    'disable drover-up.service drover-nats@.service drover@.service drover-agent.service',
    'stop drover-agent.service drover@gateway.service',
    'daemon-reload',
  ]);
  await machine.sh('test ! -e /usr/lib/drover; test -d /var/lib/drover/.local/share/drover/postgres; id drover');
});
