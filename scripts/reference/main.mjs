// Writes the reference pages that come from the code. It needs a build. With --check it only names those that are stale.
import { readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { cliPage } from './cli.mjs';
import { reasonsPage } from './reasons.mjs';
import { settingsPage } from './settings.mjs';

process.chdir(path.resolve(import.meta.dirname, '../..'));

const NOTICE = '<!-- Generated from the code by `npm run docs`. Do not edit it by hand. -->';

const PAGES = { 'cli.md': cliPage(), 'reasons.md': reasonsPage(), 'settings.md': settingsPage() };

for (const [file, blocks] of Object.entries(PAGES)) {
  const [place, text] = [`docs/reference/${file}`, `${[NOTICE, ...blocks].filter(Boolean).join('\n\n')}\n`];
  if (!process.argv.includes('--check')) writeFileSync(place, text);
  else if (readFileSync(place, 'utf8') !== text) {
    console.error(`${place} is stale. Run \`npm run docs\`.`);
    process.exitCode = 1;
  }
}
