import type { Readable } from 'node:stream';
import { text as textOf } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { routes } from '#libs/contract';
import { UsageError } from '#libs/notation';
import { verb } from '../core';
import { argument, option, rest } from '../core/input';
import { parseInteger, parsePath, parseText } from '../core/input/values';
import { save, SAVE_INPUTS } from '../core/output';
import { ref } from './selection';

function parsePort(text: string): number {
  const port = parseInteger(text);
  if (port < 0 || port > 65_535) throw new UsageError('Expected a port, from 0 to 65535.');
  return port;
}

export const screenshot = verb({
  name: 'screenshot',
  summary: "Save a picture of a guest's screen",
  route: routes.screenshot,
  inputs: {
    ref,
    file: argument('<file>', 'The PNG file to write, or - for stdout', parsePath),
    overwrite: SAVE_INPUTS.overwrite,
  },
  examples: ['instance screenshot web-1 screen.png'],
  async run(session, { ref: given, file, overwrite }) {
    if (file === '-' && process.stdout.isTTY) throw new UsageError('A terminal cannot show a PNG. Name a file.');
    const client = await session.client();
    const fetch = async (): Promise<Readable> => (await client.receive(routes.screenshot, { ref: given })).stream;
    if (file === '-') return pipeline(await fetch(), process.stdout, { end: false });
    const { sizeBytes } = await save(file, overwrite, fetch, () => Promise.resolve());
    session.show({ file, sizeBytes }, () => [`Saved the screen of ${given} in ${file}.`]);
  },
});

export const keys = verb({
  name: 'keys',
  aliases: ['send-keys', 'sendkey'],
  summary: "Press keys on a guest's keyboard",
  details: 'The text is typed first, as on a US keyboard. Then each key or combination is pressed in turn.',
  route: routes.keys,
  inputs: {
    ref,
    keys: rest('[keys...]', 'Such as enter, f2, a or ctrl-alt-delete', parseText),
    text: option('--text <text>', 'Text to type, or - to read it from stdin, as for a password', parseText),
  },
  examples: ['instance keys web-1 ctrl-alt-delete', 'instance keys web-1 --text root enter'],
  async run(session, { ref: given, keys: names, text }) {
    if (names.length === 0 && text === undefined) throw new UsageError('Name a key, or pass --text.');
    const body = { keys: names, text: text === '-' ? await textOf(process.stdin) : text };
    session.show(await session.call(routes.keys, { ref: given, body }), () => []);
  },
});

export const vnc = verb({
  name: 'vnc',
  aliases: ['screen'],
  summary: "Serve a guest's screen to any VNC viewer on this machine",
  details: 'It listens on loopback until Ctrl-C, and admits no other user of this machine.',
  route: routes.screen,
  inputs: {
    ref,
    port: option('--port <port>', 'Port to listen on (default: the first free one from 5900)', parsePort),
  },
  examples: ['instance vnc web-1', 'instance vnc web-1 --port 5901'],
  run: async (session, given) => (await import('./vnc.js')).serveVnc(session, given),
});
