// Why a host cannot use an rbd pool, in words that follow "On this host, " and say what to do.
import { readFile } from 'node:fs/promises';
import { isAbsolute } from 'node:path';
import type { Jail } from '#libs/jail';
import { codeOf, findProgram, messageOf } from '#libs/runtime';
import { type CephClient, CephFailure, type RbdOrder } from './ceph-client';

const PROGRAMS = ['rbd', 'rados', 'ceph', 'ceph-conf'];
const LIMIT = { timeoutMs: 15_000 };

/** These become parts of image names and of capabilities. */
const PLAIN_NAME = /^\w[\w.-]*$/;

/** It asks qemu-img, which loads the same module as QEMU. With the module, the complaint is of a missing option. */
async function lacksQemuModule(jail: Jail): Promise<boolean> {
  const answer = await jail
    .newCommand()
    .run('qemu-img', ['info', '--image-opts', 'driver=rbd'], LIMIT)
    .catch(messageOf);
  return /Unknown (driver|protocol)/.test(answer);
}

async function packagesLacking(jail: Jail): Promise<string | undefined> {
  const lacks = [
    ...(PROGRAMS.every(findProgram) ? [] : [{ what: "Ceph's client programs", from: 'ceph-common' }]),
    ...((await lacksQemuModule(jail)) ? [{ what: "QEMU's rbd module", from: 'qemu-block-extra' }] : []),
  ];
  if (lacks.length === 0) return undefined;
  const [what, from] = [lacks.map((lack) => lack.what), lacks.map((lack) => lack.from)];
  return `there is no sign of ${what.join(' or ')}. Run: apt-get install ${from.join(' ')}`;
}

/** A jailed program may read all in /etc that its user may. With the agent's key it would reach every project's disks. */
async function exposedKeyFile(ceph: CephClient, jail: Jail, conf: string): Promise<string | undefined> {
  // There a QEMU can read all that the agent can, of which the agent warns as it starts.
  if (jail.landlock === 0 && process.geteuid?.() !== 0) return undefined;
  const paths = /^\s*key\s*=/m.test(conf) ? [ceph.order.conf] : [];
  for (const setting of ['keyring', 'keyfile'])
    paths.push(...(await ceph.run('ceph-conf', [`--show-config-value=${setting}`])).trim().split(/[,;\s]+/));
  for (const path of paths.filter((each) => isAbsolute(each))) {
    const reading = jail.newCommand().run('head', ['-c0', path], LIMIT);
    if (
      await reading.then(
        () => true,
        () => false,
      )
    )
      return path;
  }
  return undefined;
}

/** What can be told without asking Ceph. */
export async function localFault(ceph: CephClient, jail: Jail): Promise<string | undefined> {
  const { pool, user, conf } = ceph.order;
  if (![pool, user].every((name) => PLAIN_NAME.test(name)))
    return "Ceph's pool and user must be named with letters, digits, dots, dashes and underscores";
  const lacking = await packagesLacking(jail);
  if (lacking) return lacking;
  let text: string;
  try {
    text = await readFile(conf, 'utf8');
  } catch (error) {
    return `the agent cannot read ${conf} (${codeOf(error) ?? messageOf(error)}). Copy Ceph's configuration there`;
  }
  const exposed = await exposedKeyFile(ceph, jail, text);
  return exposed && `QEMU could read Ceph's key in ${exposed}. Let only root read that file, or keep it outside /etc`;
}

/** Explains a failure of one of Ceph's programs. */
export function faultOf({ pool, user, conf }: RbdOrder, error: unknown): string {
  const message = error instanceof CephFailure ? error.fullText : messageOf(error);
  const client = `client.${user}`;
  if (/no keyring found|keyring not found/.test(message))
    return `the agent cannot read a key for ${client}. Put its keyring where ${conf} says, or in /etc/ceph`;
  if (message.includes('handle_auth_bad_method'))
    return `Ceph refuses the key of ${client}. Write its keyring again, from: ceph auth get ${client}`;
  if (/error opening pool.*No such file/.test(message))
    return `Ceph has no pool ${pool}. Run: ceph osd pool create ${pool} && rbd pool init ${pool}`;
  if (/not permitted|Permission denied|access denied/.test(message))
    return `Ceph does not let ${client} use the pool ${pool}. Give it the capabilities that drover's manual lists`;
  if (/cannot identify monitors|error reading config/.test(message))
    return `${conf} does not say where Ceph's monitors are. Write it again, from: ceph config generate-minimal-conf`;
  if (/did not answer|timed out|couldn't connect/.test(message))
    return `Ceph does not answer. Check \`ceph status\`, and that the host reaches the monitors in ${conf} and the OSDs`;
  return `Ceph cannot be used: ${messageOf(error)}`;
}
