import { type Browser, chromium } from 'playwright-core';
import { requireProgram } from '#libs/runtime';

/** The system's own, kept from calling home. */
export const launchChromium = (): Promise<Browser> =>
  chromium.launch({
    executablePath: requireProgram('chromium'),
    args: ['--disable-gpu', '--disable-quic', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'],
  });
