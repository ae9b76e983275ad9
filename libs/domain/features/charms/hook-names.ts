import { type CharmMetadata, endpointsOf } from '../../values/charm-metadata';

/** Every hook that a unit of the charm may be asked to run. */
export const hookNamesOf = (charm: CharmMetadata): string[] => [
  ...['install', 'config-changed', 'start', 'upgrade-charm', 'stop'],
  ...endpointsOf(charm).flatMap(({ name }) =>
    ['joined', 'changed', 'departed', 'broken'].map((kind) => `${name}-relation-${kind}`),
  ),
];
