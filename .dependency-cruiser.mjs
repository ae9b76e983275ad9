// Which part of the source may import which. `npm run lint` checks it, and imports of types count too.

/** What each library may import from this repository. Apps may import any library. */
const mayImport = {
  'libs/placement': [],
  'libs/instance-fields': ['libs/placement'],
  'libs/domain': ['libs/instance-fields', 'libs/placement'],
  'libs/control': ['libs/instance-fields', 'libs/domain', 'libs/placement'],
  'libs/simulator': ['libs/instance-fields', 'libs/control', 'libs/domain'],
  'libs/runtime': [],
  'libs/jail': ['libs/runtime'],
  'libs/byte-stream': ['libs/runtime'],
  'libs/rfb': ['libs/runtime'],
  'libs/nbd': ['libs/runtime'],
  'libs/restic': ['libs/jail', 'libs/runtime'],
  'libs/disk-backup': ['libs/nbd', 'libs/restic', 'libs/runtime'],
  'libs/guest-files': ['libs/jail', 'libs/runtime'],
  'libs/document': ['libs/runtime'],
  'libs/backup': ['libs/domain', 'libs/runtime'],
  'libs/charm': ['libs/document', 'libs/domain', 'libs/runtime'],
  'libs/disk-image': ['libs/domain', 'libs/jail', 'libs/runtime'],
  'libs/machine-description': ['libs/document', 'libs/instance-fields', 'libs/runtime'],
  'libs/machine-files': ['libs/disk-image', 'libs/jail', 'libs/machine-description', 'libs/runtime'],
  'libs/slot': ['libs/control', 'libs/runtime'],
  'libs/certificates': [],
  'libs/metrics': ['libs/runtime'],
  'libs/nats-keys': ['libs/control'],
  'libs/contract': ['libs/instance-fields', 'libs/domain'],
  'libs/notation': ['libs/contract'],
  'libs/client': ['libs/contract'],
  'libs/upload': [],
  'libs/event-log': ['libs/domain', 'libs/runtime', 'migrations'],
  'libs/bus': ['libs/control', 'libs/domain', 'libs/event-log', 'libs/metrics', 'libs/nats-keys', 'libs/runtime'],
  migrations: [],
};

/** These do no I/O. eslint.config.mjs keeps clocks and randomness out of them. */
export const pureLibraries = ['placement', 'instance-fields', 'domain', 'control', 'simulator'];

/** The folders of libs/domain, from the bottom up. */
const domainLayers = ['basics', 'values', 'entities', 'cluster', 'features', 'commands'];

const own = '^(apps|libs|migrations)/';
const within = (parts) => `^(${parts.join('|')})/`;
const inDomain = (layers) => within(layers.map((layer) => `libs/domain/${layer}`));

const rules = [
  { name: 'no-circle', from: {}, to: { circular: true } },
  { name: 'unknown-module', from: { path: own }, to: { couldNotResolve: true } },
  {
    name: 'relative-path-into-another-part',
    comment: "Import it as '#libs/NAME'.",
    from: { path: '^((?:apps|libs)/[^/]+|migrations)/' },
    to: { dependencyTypes: ['local'], dependencyTypesNot: ['aliased-subpath-import'], pathNot: '^$1/' },
  },
  ...Object.entries(mayImport).map(([library, allowed]) => ({
    name: 'library-imports-upward',
    from: { path: within([library]) },
    to: { path: own, pathNot: within([library, ...allowed]) },
  })),
  {
    name: 'unlisted-library',
    comment: 'Add it to mayImport.',
    from: { path: '^(libs/[^/]+)/', pathNot: within(Object.keys(mayImport)) },
    to: { path: own, pathNot: '^$1/' },
  },
  {
    name: 'app-imports-app',
    from: { path: '^(apps/[^/]+)/', pathNot: within(['apps/launcher', 'apps/cli']) },
    to: { path: '^(apps|migrations)/', pathNot: '^$1/' },
  },
  {
    name: 'app-imports-app',
    from: { path: '^apps/cli/' },
    to: { path: '^(apps|migrations)/', pathNot: within(['apps/launcher', 'apps/cli']) },
  },
  {
    name: 'impure-import',
    from: { path: within(pureLibraries.map((name) => `libs/${name}`)) },
    to: { pathNot: [own, '^(node:)?(assert(/strict)?|crypto)$', 'node_modules/(zod|mnemonist|croner)/'] },
  },
  ...domainLayers.map((layer, index) => ({
    name: 'domain-imports-upward',
    from: { path: inDomain([layer]) },
    to: { path: '^libs/domain/', pathNot: inDomain(domainLayers.slice(0, index + 1)) },
  })),
  {
    name: 'entity-imports-entity',
    comment: 'What two entities share goes in values/, and what spans them in features/.',
    from: { path: '^(libs/domain/entities/[^/]+)/' },
    to: { path: inDomain(['entities']), pathNot: '^$1/' },
  },
  {
    name: 'features-import-each-other',
    scope: 'folder',
    from: { path: inDomain(['features']) },
    to: { circular: true },
  },
];

export default {
  forbidden: rules.map((rule) => ({ severity: 'error', ...rule })),
  options: {
    exclude: '\\.test(ing)?\\.ts$',
    doNotFollow: 'node_modules',
    tsPreCompilationDeps: true,
    enhancedResolveOptions: {
      // With `source`, package.json's imports lead to the TypeScript and not to its build.
      conditionNames: ['source', 'import', 'require', 'node', 'types'],
      exportsFields: ['exports'],
      mainFields: ['main', 'types'],
    },
  },
};
