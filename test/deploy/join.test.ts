// `drover join` from a checkout, on a machine of namespaces with a stand-in for systemctl.
import { type Machine, Site } from '../support/machines';
import { Lab } from '../support/namespaces';

const lab = new Lab();
let control: Machine;
let host: Machine;
let command: string;

const refusalOf = (script: string) => host.sh(`! { ${script}; } 2>&1`);
const show = async () => JSON.parse(await control.sh('drover host show rack1 --json'));
const commandIn = (printed: string) => /^ {2}(echo \S+ \| drover join)$/m.exec(printed)![1];

beforeAll(async () => {
  const site = await Site.open(lab);
  [control, host] = await Promise.all([site.add(1), site.add(11)]);
  await control.spawn('drover up --hosts 0 --listen 10.0.0.1:7470 --tls'.split(' ')).prints(/drover is ready/);
  command = commandIn(await control.sh('drover host add rack1'));
});

afterAll(() => lab.remove());

test('what cannot work is refused with its cause, and nothing is installed', async () => {
  expect(await refusalOf(command)).toContain('does not run systemd');
  await host.sh('mkdir -p /run/systemd/system');
  expect(await refusalOf('runuser -u nobody -- drover join')).toContain('Run this as root');
  expect(await refusalOf('drover join </dev/null')).toContain('No join token came');
  expect(await refusalOf('echo nonsense | drover join')).toContain('not a join token');
  expect(await refusalOf(command.replace(' |', 'x |'))).toContain('wrong, used or expired');
  expect(await refusalOf(`${command} --shared-dir /srv/none`)).toContain('no folder /srv/none');
  expect(await refusalOf(`ip link set eth0 down; ${command}`)).toMatch(/Cannot join: .*10\.0\.0\.1:7470/);
  await host.sh('ip link set eth0 up; echo other:x:7471: >>/etc/group');
  expect(await refusalOf(command)).toContain('needs the id 7471, which other has');
  await host.sh('sed -i /^other:/d /etc/group');
  expect(await host.sh('find /etc -name "drover*"; grep drover /etc/passwd || true')).toBe('');
});

test('the printed command makes a host that the cluster has heard, and leaves the token in no file', async () => {
  await host.sh('mkdir -p /srv/drover/fencing');
  expect(await host.sh(command)).toMatch(/shared storage at \/srv\/drover[^]*rack1 is ready/);
  expect(await show()).toMatchObject({ state: 'up', features: expect.arrayContaining(['shared-storage']) });
  expect(await host.sh('id -u drover-qemu; cat /etc/drover-agent.env')).toBe(
    "7471\nDROVER_FLAGS='--shared-dir /srv/drover'\n",
  );
  const secret = /\.([\w-]+) \|/.exec(command)![1];
  expect(await host.sh(`grep -rlsF -D skip -e ${secret} /etc /var/lib /var/log /run || true`)).toBe('');
});

test('with no token it changes the flags, and the same command again keeps them', async () => {
  const flags = '--driver sim --cores 3 --memory 2G --dhcp-leases "my leases"';
  await host.sh(`cd /tmp; drover join ${flags} </dev/null`);
  expect(await host.sh(command)).toContain('--driver sim --cores 3 --memory 2G --dhcp-leases "/tmp/my leases"');
  expect(await show()).toMatchObject({ state: 'up', cores: 3, memoryMiB: 2048 });
});

test('one new flag leaves the others, until they are reset', async () => {
  expect(await host.sh('drover join --cores 4 </dev/null')).toContain(
    'with --shared-dir /srv/drover --driver sim --cores 4 --memory 2G',
  );
  expect(await host.sh('drover join --reset --driver sim </dev/null')).toContain(
    'with --driver sim --shared-dir /srv/drover\n',
  );
});

test('a refused token leaves the agent running, and a new one joins again', async () => {
  expect(await refusalOf(command.replace(' |', 'x |'))).toContain('wrong, used or expired');
  await host.sh('systemctl is-active drover-agent');
  const again = commandIn(await control.sh('drover host join-token rack1'));
  expect(await host.sh(again)).toMatch(/Joined .* as rack1[^]*rack1 is ready/);
});

test('an agent that does not start is reported', async () => {
  expect(await refusalOf('drover join --metrics-listen 127.0.0.1:9100 </dev/null')).toContain('The agent stopped');
});
