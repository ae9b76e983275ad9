import { X509Certificate } from 'node:crypto';
import { existsSync } from 'node:fs';
import { lchown, rm, stat } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { issueCertificate } from '#libs/certificates';
import { claimFolder, readJsonFile, writeFileDurably, writeJsonFile } from '#libs/runtime';
import { keysIn } from './keys';
import {
  caKeyOf,
  certifiedNamesOf,
  checkQuotable,
  environmentOf,
  FILES,
  gatewayUrlOf,
  natsConfigOf,
  natsFileOf,
  type Site,
  siteOf,
  type SiteOptions,
  siteSchema,
} from './site';

export type InitOptions = SiteOptions & Readonly<{ dir: string }>;

/** `made` are the files that were not there before, and `pin` is the SHA-256 of the authority. */
export type Initialized = Readonly<{
  dir: string;
  url: string;
  made: readonly string[];
  names: readonly string[];
  expiresAt: string;
  pin: string;
}>;

/** Writes what `drover serve`, NATS and Postgres need on control machines that all have this folder at this path. */
export async function init({ dir, ...given }: InitOptions): Promise<Initialized> {
  const earlier = await readJsonFile(join(dir, FILES.site), (value) => siteSchema.parse(value));
  const site = siteOf(given, earlier);
  [dir, site.dataDir, site.sharedDir ?? ''].forEach(checkQuotable);
  const files = [site.caKey ?? 'ca.key', ...Object.values(FILES), ...site.names.map(natsFileOf)];
  const claim = await claimFolder(dir);
  try {
    const made = files.filter((name) => !existsSync(resolve(dir, name)));
    const { cert, ca } = await write(dir, site);
    const dropped = earlier?.names.filter((name) => !site.names.includes(name)) ?? [];
    for (const name of dropped) await rm(join(dir, natsFileOf(name)), { force: true });
    await giveToOwner(dir, [...files.filter((name) => name !== site.caKey), 'lock']);
    return {
      dir,
      url: gatewayUrlOf(site),
      made,
      names: certifiedNamesOf(site),
      expiresAt: new Date(new X509Certificate(cert).validTo).toISOString(),
      pin: new X509Certificate(ca).fingerprint256.replaceAll(':', '').toLowerCase(),
    };
  } finally {
    await claim.release();
  }
}

async function write(dir: string, site: Site): Promise<Readonly<{ cert: string; ca: string }>> {
  const keys = await keysIn(dir, caKeyOf(dir, site));
  const { authority, serverKey, nats, routePassword, adminToken, postgresPassword } = keys;
  const { cert, key } = await issueCertificate(authority, certifiedNamesOf(site), serverKey);
  if (serverKey === undefined) await writeFileDurably(join(dir, FILES.key), key);
  await writeFileDurably(join(dir, FILES.cert), cert);
  await writeFileDurably(join(dir, FILES.natsCreds), nats.serviceCreds);
  for (const name of site.names)
    await writeJsonFile(join(dir, natsFileOf(name)), natsConfigOf(dir, site, name, nats, routePassword));
  await writeFileDurably(join(dir, FILES.environment), environmentOf(dir, site, adminToken, postgresPassword));
  await writeJsonFile(join(dir, FILES.site), site);
  return { cert, ca: authority.cert };
}

/** The services run as the folder's owner, and could not read what root had just renewed. */
async function giveToOwner(dir: string, files: readonly string[]): Promise<void> {
  if (process.geteuid?.() !== 0) return;
  const { uid, gid } = await stat(dir);
  for (const name of files) await lchown(join(dir, name), uid, gid);
}
