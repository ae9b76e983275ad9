import { routes, type ServiceView } from '#libs/contract';
import { UsageError } from '#libs/notation';
import { Failure } from '#libs/runtime';
import { type Session, verb, WAIT_INPUTS } from '../core';
import { commaList, repeated, rest } from '../core/input';
import { parsePath, parseText } from '../core/input/values';
import { settled, showStatus } from './wait';
import { ref } from './selection';
import { parseSetting, withSettings } from './settings';
import { settingLines } from './views';

function showOne(session: Session, { name, config }: ServiceView, option: string): void {
  if (!Object.hasOwn(config, option))
    throw new Failure(`${name} has no option "${option}"; it has ${Object.keys(config).join(', ') || 'none'}.`);
  const value = config[option] ?? null;
  session.show(value, () => (value === null ? [] : String(value).split('\n')));
}

/** A viewer is sent no settings, which must not read as a service that has none. */
async function refuseViewer(session: Session, { config }: ServiceView): Promise<void> {
  if (Object.keys(config).length === 0 && (await session.call(routes.whoAmI)).role === 'viewer')
    throw new Failure('Settings may hold passwords, so a viewer is not shown them.');
}

export const config = verb({
  name: 'config',
  summary: "Show or change a service's settings",
  route: routes.changeService,
  inputs: {
    ref,
    words: rest('[key=value...]', 'Settings to change. Give one key alone to print its value', parseText),
    files: repeated('--file <file>', 'Read settings from this YAML file, or - for stdin', parsePath),
    reset: commaList('--reset <keys>', 'Reset these settings to their defaults, such as title,port', parseText),
    ...WAIT_INPUTS,
  },
  examples: [
    'service config blog title=News',
    'service config blog',
    'service config blog --file blog.yaml --reset title',
  ],
  async run(session, { ref: given, words, files = [], reset = [], ...waitOptions }) {
    const key = words.find((word) => !word.includes('='));
    const count = words.length + files.length + reset.length;
    if (key !== undefined && count > 1) throw new UsageError(`Expected KEY=VALUE, and "${key}" has no value.`);
    const settings = key === undefined ? words.map(parseSetting) : [];
    const both = settings.find(({ name }) => reset.includes(name));
    if (both) throw new UsageError(`${both.name} is both set and given to --reset.`);

    const service = await session.call(routes.getService, { ref: given });
    if (key !== undefined || count === 0) await refuseViewer(session, service);
    if (key !== undefined) showOne(session, service, key);
    else if (count === 0) session.show(service.config, settingLines);
    else {
      const sources = [...files, ...settings, ...reset.map((name) => ({ name, value: null }))];
      const send = (): Promise<ServiceView> =>
        withSettings(sources, service.name, (changes) =>
          session.call(routes.changeService, { ref: service.id, body: { config: changes } }),
        );
      showStatus(session, await settled(session, waitOptions, send));
    }
  },
});
