import { parseMetadata } from '#libs/charm';
import { type Case, testCases } from './cases.testing';

const CAUSES = {
  invalid: /^metadata\.yaml(:\d+)?: (?!.*(reserved|another endpoint|needs an endpoint))/,
  'duplicate-endpoint': /^metadata\.yaml:\d+: \S+ another endpoint has this name/,
  'reserved-name': /^metadata\.yaml:\d+: \S+ the endpoint names .* are reserved/,
  'reserved-interface': /^metadata\.yaml:\d+: \S+ the interfaces .* are reserved/,
  'subordinate-needs-container': /^metadata\.yaml:\d+: subordinate: needs .*scope: container/,
};

type MetadataCase = Case & { yaml: string; expected?: object; error?: keyof typeof CAUSES };

testCases<MetadataCase>('charm-metadata.json', ({ yaml, expected, error }) => {
  const parse = () => parseMetadata(Buffer.from(yaml));
  if (error) return expect(parse).toThrow(CAUSES[error]);
  const { name, subordinate, endpoints } = parse();
  expect({ name, subordinate, endpoints }).toEqual(expected);
});
