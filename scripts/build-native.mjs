// Compiles native/*.c into dist/native, so that hosts need no C compiler. It keeps what is up to date.
import { existsSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { findProgram } from '#libs/runtime';
import { fileNameOf, glibcVersion, HELPERS, installHelper, PACKAGED } from '../dist/libs/jail/native.js';

const glibc = glibcVersion();

// A fresh clone is built before set-up has installed a compiler.
if (glibc && findProgram('gcc') && existsSync('/usr/include/stdio.h')) {
  const built = await Promise.all(HELPERS.map((name) => installHelper(name, join(PACKAGED, glibc, fileNameOf(name)))));
  for (const entry of readdirSync(PACKAGED, { recursive: true })) {
    const path = join(PACKAGED, entry);
    if (entry !== glibc && !built.includes(path)) rmSync(path, { recursive: true, force: true });
  }
}
