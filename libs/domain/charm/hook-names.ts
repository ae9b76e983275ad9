import { endpointsOf } from '../relation/match';
import type { CharmMetadata } from './charm';

/** Every hook that a unit of the charm may be asked to run. */
export const hookNamesOf = (charm: CharmMetadata): string[] => [
  ...['install', 'config-changed', 'start', 'upgrade-charm', 'stop'],
  ...endpointsOf(charm).flatMap(({ name }) =>
    ['joined', 'changed', 'departed', 'broken'].map((kind) => `${name}-relation-${kind}`),
  ),
];
