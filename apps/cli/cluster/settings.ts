import { routes, type SettingsView } from '#libs/contract';
import { parsePair } from '#libs/notation';
import { type Noun, verb } from '../core';
import { rest } from '../core/input';
import { type Line, sheet } from '../core/output';
import { flatten, settingsChange } from './settings-change';

const settingsSheet = (view: SettingsView): Line[] =>
  sheet(Object.fromEntries(flatten(view).map(([key, value]) => [key, String(value)])));

const show = verb({
  name: 'show',
  aliases: ['get', 'list', 'ls'],
  route: routes.getSettings,
  examples: ['settings show'],
  run: async (session) => session.show(await session.call(routes.getSettings), settingsSheet),
});

const set = verb({
  name: 'set',
  details: 'If one value is refused, nothing changes.',
  route: routes.changeSettings,
  inputs: { given: rest('<key=value...>', 'Settings to change. `drover settings show` lists the keys', parsePair) },
  examples: [
    'settings set placement=pack',
    'settings set hostTimeoutMs=10s maxMemoryMiB=64G',
    'settings set currency=EUR coreHour=0.02 memoryGiBHour=0.005',
  ],
  async run(session, { given }) {
    const body = settingsChange(await session.call(routes.getSettings), given);
    session.show(await session.call(routes.changeSettings, { body }), settingsSheet);
  },
});

export const settings: Noun = {
  name: 'settings',
  summary: "Show and change the cluster's settings",
  verbs: [show, set],
};
