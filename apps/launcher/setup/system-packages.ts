import { existsSync } from 'node:fs';
import { machine } from 'node:os';
import { debianPackageOf, Failure, findProgram, hasUefi, messageOf, runProgram } from '#libs/runtime';
import type { Say } from '../lifetime';
import type { Needs } from './needs';

/** They check the dashboard, shared storage and the files that deploy drover, and are not needed to run it. */
const TEST_PROGRAMS = ['chromium', 'docker-compose', 'systemd-analyze', 'curl', 'jq', 'fuse-overlayfs'];

/** They make the disks that the tests import or read files from, and read the disks that a host exports. */
const DISK_PROGRAMS = ['zip', 'sgdisk', 'mkfs.xfs', 'mkfs.btrfs', 'mkntfs', 'nbdcopy', 'nbdinfo'];

/** They make the ISOs that the tests upload and boot, or go on one. */
const ISO_PROGRAMS = ['xorriso', 'mkudffs', 'tpm2'];
const ISO_LOADERS = {
  isolinux: '/usr/lib/ISOLINUX/isolinux.bin',
  'syslinux-common': '/usr/lib/syslinux/modules/bios/ldlinux.c32',
};

/** The tests start a Ceph of their own. */
const CEPH_PROGRAMS = ['rbd', 'ceph-mon', 'ceph-osd', 'ceph-mgr'];
const QEMU_RBD_MODULE = `/usr/lib/${machine()}-linux-gnu/qemu/block-rbd.so`;

const INSTALL_TIMEOUT_MS = 30 * 60_000;
const PASSWORD_TIMEOUT_MS = 5 * 60_000;

/**
 * Installs the packages given as arguments. Debian would start a Postgres cluster and a NATS server for the whole
 * machine, and drover runs its own, so the first is never made and the second is turned off. Ceph's servers bring a
 * dozen units, of which none is started or left enabled. It is one script so that it tidies up as root even when it is
 * interrupted.
 */
const INSTALL_SCRIPT = `
  export DEBIAN_FRONTEND=noninteractive
  packages=" $* "
  no_cluster=/etc/postgresql-common/createcluster.d/drover-setup.conf
  no_start=
  enabled() { find /etc/systemd/system -path '*.wants/*' -type l; }

  tidy() {
    rm -f $no_cluster $no_start
    [ -z "\${were_enabled+set}" ] || enabled | grep -vxF "$were_enabled" | xargs rm -f
    case $packages in *' nats-server '*)
      rm -f /etc/systemd/system/multi-user.target.wants/nats-server.service
      systemctl stop nats-server
    esac
  }
  trap 'tidy >/dev/null 2>&1' EXIT
  trap 'exit 1' HUP INT TERM

  case $packages in *' postgresql '*)
    mkdir -p \${no_cluster%/*} && echo 'create_main_cluster = false' >$no_cluster || exit
  esac
  case $packages in *' ceph-'*)
    were_enabled=$(enabled 2>/dev/null)
    if [ ! -e /usr/sbin/policy-rc.d ]; then
      no_start=/usr/sbin/policy-rc.d
      printf '#!/bin/sh\\nexit 101\\n' >$no_start && chmod 755 $no_start || exit
    fi
  esac
  # One broken source fails the whole update; the install will tell whether that matters.
  apt-get -qq update
  apt-get -qq -y -o DPkg::Lock::Timeout=300 --no-install-recommends install "$@"
`;

const packagesLacking = (programs: readonly string[]): string[] => [
  ...new Set(programs.filter((program) => findProgram(program) === undefined).map(debianPackageOf)),
];

const missingPackages = ({ programs, optional, runsGuests }: Needs): string[] => [
  ...packagesLacking([...programs, ...optional]),
  ...(runsGuests && !hasUefi() ? ['ovmf'] : []),
  ...(programs.includes('gcc') && !existsSync('/usr/include/stdio.h') ? ['libc6-dev'] : []),
];

const missingForTests = (): string[] => [
  ...packagesLacking([...TEST_PROGRAMS, ...DISK_PROGRAMS, ...ISO_PROGRAMS]),
  ...Object.entries(ISO_LOADERS).flatMap(([name, file]) => (existsSync(file) ? [] : name)),
];

const missingForCeph = (): string[] => [
  ...packagesLacking(CEPH_PROGRAMS),
  ...(existsSync(QEMU_RBD_MODULE) ? [] : ['qemu-block-extra']),
];

/** sudo asks for its password on the terminal, so without one only a sudo that needs none will do. */
async function maySudo(prompt: string): Promise<boolean> {
  const succeeds = (args: string[]): Promise<boolean> =>
    runProgram('sudo', args, { timeoutMs: PASSWORD_TIMEOUT_MS }).then(
      () => true,
      () => false,
    );
  return (await succeeds(['-n', 'true'])) || (process.stdin.isTTY && (await succeeds(['-v', '-p', prompt])));
}

async function install(findMissing: () => readonly string[], say: Say): Promise<void> {
  const packages = findMissing();
  if (packages.length === 0) return;
  const names = packages.join(' ');
  if (findProgram('apt-get') === undefined) {
    throw new Failure(`Install this system's equivalents of these Debian packages, then try again: ${names}`);
  }

  const isRoot = process.getuid?.() === 0;
  if (!isRoot && !(await maySudo(`Password of %p, to install ${names}: `))) {
    throw new Failure(
      `Some programs are missing. Have this run as root: apt-get install --no-install-recommends ${names}`,
    );
  }

  say(`Installing from Debian's packages: ${names}`);
  const script = ['-c', INSTALL_SCRIPT, 'install', ...packages];
  // dpkg refuses to run without the sbin folders, which `su` leaves off the PATH.
  const env = { ...process.env, PATH: `${process.env.PATH ?? ''}:/usr/sbin:/sbin` };
  const options = { env, timeoutMs: INSTALL_TIMEOUT_MS };
  try {
    await (isRoot ? runProgram('sh', script, options) : runProgram('sudo', ['sh', ...script], options));
  } catch (error) {
    throw new Failure(`Cannot install ${names}: ${messageOf(error)}`);
  }

  const absent = findMissing();
  if (absent.length > 0) throw new Failure(`Installed ${names}, but still cannot find ${absent.join(', ')}.`);
  say(`Installed ${names}`);
}

export async function installMissingPrograms(needs: Needs, say: Say): Promise<void> {
  try {
    await install(() => missingPackages(needs), say);
  } catch (error) {
    if (packagesLacking(needs.programs).length > 0) throw error;
    say(`Going on without what UEFI guests, TPMs, bridge networks or SSH need. ${messageOf(error)}`);
  }
}

export async function installTestPrograms(say: Say): Promise<void> {
  await install(missingForTests, say).catch((error: unknown) =>
    say(
      `The tests of the dashboard, of shared storage, of backups, of ISOs or of deployment will fail. ${messageOf(error)}`,
    ),
  );
  await install(missingForCeph, say).catch((error: unknown) => say(`The tests of Ceph will fail. ${messageOf(error)}`));
}
