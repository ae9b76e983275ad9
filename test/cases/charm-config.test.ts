import { parseConfig } from '#libs/charm';
import { changeSettings, isRefused, type OptionChanges, settingsInEffect } from '#libs/domain';
import { type Case, testCases } from './cases.testing';

const CAUSES = { 'unknown-option': /no such option/, 'bad-value': /^(\S+ )?must be/ };

type ConfigCase = Case & {
  configYaml: string;
  settings: OptionChanges;
  expected?: object;
  error?: keyof typeof CAUSES | 'invalid-config';
  option?: string;
};

testCases<ConfigCase>('charm-config.json', ({ configYaml, settings, expected, error, option }) => {
  const parse = () => parseConfig(Buffer.from(configYaml));
  if (error === 'invalid-config') return expect(parse).toThrow(/^config\.yaml(:\d+)?: /);
  const options = parse();
  const changed = changeSettings(options, {}, settings);
  expect(isRefused(changed) ? changed.refusal : settingsInEffect(options, changed.settings)).toEqual(
    error ? { code: 'invalid', field: `config.${option}`, detail: expect.stringMatching(CAUSES[error]) } : expected,
  );
});
