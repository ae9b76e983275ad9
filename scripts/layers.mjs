// The ESLint rule that holds the direction of imports, and keeps the pure libraries pure.
import path from 'node:path';

const root = path.dirname(import.meta.dirname);

/** What each library may import from this repository. Apps may import any library. */
const mayImport = {
  'libs/placement': [],
  'libs/domain': ['libs/placement'],
  'libs/control': ['libs/domain', 'libs/placement'],
  'libs/simulator': ['libs/control', 'libs/domain'],
  'libs/runtime': [],
  'libs/document': ['libs/runtime'],
  'libs/backup': ['libs/domain', 'libs/runtime'],
  'libs/charm': ['libs/document', 'libs/domain', 'libs/runtime'],
  'libs/disk-image': ['libs/domain', 'libs/runtime'],
  'libs/slot': ['libs/control', 'libs/runtime'],
  'libs/certificates': [],
  'libs/metrics': ['libs/runtime'],
  'libs/nats-keys': ['libs/control'],
  'libs/contract': ['libs/domain'],
  'libs/notation': ['libs/contract'],
  'libs/client': ['libs/contract'],
  'libs/event-log': ['libs/domain', 'libs/runtime', 'migrations'],
  'libs/bus': ['libs/control', 'libs/domain', 'libs/event-log', 'libs/metrics', 'libs/nats-keys', 'libs/runtime'],
  migrations: [],
};

const pure = new Set(['libs/placement', 'libs/domain', 'libs/control', 'libs/simulator']);
const purePackages = /^(node:assert(\/strict)?|zod|mnemonist(\/.*)?)$/;
const impureNames = /^(Date|performance|process|crypto|fetch|set(Timeout|Interval|Immediate))$/;

/** `libs/domain`, `apps/gateway` or `migrations`, from a path below the root. */
const partOf = (file) => /^(?:apps|libs)\/[^/]+|^[^/.]+/.exec(file)?.[0];

function faultOf(part, file, source) {
  if (source.startsWith('.')) {
    const target = partOf(path.relative(root, path.resolve(path.dirname(file), source)));
    return target === part ? null : `Import ${target} as '#${target}', not by a relative path.`;
  }
  if (!source.startsWith('#')) {
    return pure.has(part) && !purePackages.test(source) ? `${part} is pure, and may not import ${source}.` : null;
  }
  const target = partOf(source.slice(1));
  const allowed = part.startsWith('apps/')
    ? target.startsWith('libs/') || part === 'apps/launcher' || (part === 'apps/cli' && target === 'apps/launcher')
    : mayImport[part]?.includes(target);
  return allowed ? null : `${part} may not import ${target}.`;
}

const rule = {
  create(context) {
    const part = partOf(path.relative(root, context.filename));
    const checkImport = ({ source, specifiers }) => {
      // A hash is a pure function, unlike the rest of its module.
      if (source?.value === 'node:crypto' && specifiers?.every(({ imported }) => imported?.name === 'createHash'))
        return;
      const message = typeof source?.value === 'string' && faultOf(part, context.filename, source.value);
      if (message) context.report({ node: source, message });
    };
    const refuseImpurity = (node) => {
      if (pure.has(part)) context.report({ node, message: `${part} is pure: take time and randomness as inputs.` });
    };
    return {
      'ImportDeclaration, ImportExpression, ExportNamedDeclaration, ExportAllDeclaration': checkImport,
      [`Identifier[name=${impureNames}]`]: refuseImpurity,
      'MemberExpression[object.name="Math"][property.name="random"]': refuseImpurity,
    };
  },
};

export const layers = { plugins: { drover: { rules: { layers: rule } } }, rules: { 'drover/layers': 'error' } };
