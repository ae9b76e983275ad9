import { MERGE_PATCH_TYPE, rolesOf, type Route, type ShapeName } from '../route';
import { allRoutes } from '../routes';
import * as shapes from './all';
import { fieldsOf, type Schema, type ShapeClass } from './field';

const reference = (name: ShapeName): Schema => ({ $ref: `#/components/schemas/${name}` });

function schemaOf(shape: ShapeClass): Schema {
  const fields = [...fieldsOf(shape)];
  return {
    type: 'object',
    required: fields.filter(([, { required }]) => required).map(([name]) => name),
    properties: Object.fromEntries(
      fields.map(([name, { kind, description }]) => [name, { ...kind.schema, description }]),
    ),
  };
}

function contentOf(shape: Route['response']): Schema {
  if (shape === 'text') return { 'text/plain': { schema: { type: 'string' } } };
  if (shape === 'bytes') return { 'application/octet-stream': { schema: { type: 'string', format: 'binary' } } };
  return {
    'application/json': { schema: typeof shape === 'string' ? reference(shape) : { anyOf: shape.map(reference) } },
  };
}

function requestOf({ method }: Route, shape: NonNullable<Route['body']>): Schema {
  const content = contentOf(shape);
  return { content: method === 'PATCH' ? { [MERGE_PATCH_TYPE]: content['application/json'], ...content } : content };
}

const header = (name: string, description: string): Schema => ({
  in: 'header',
  name,
  description,
  schema: { type: 'string' },
});

function parametersOf({ path, query, method }: Route): Schema[] {
  const inPath = [...path.matchAll(/:(\w+)/g)].map(([, name]) => ({
    in: 'path',
    name,
    required: true,
    schema: { type: 'string' },
  }));
  const queried = query ? [...fieldsOf(shapes[query])] : [];
  return [
    ...inPath,
    ...queried.map(([name, { kind, description }]) => ({ in: 'query', name, description, schema: kind.schema })),
    method === 'GET'
      ? header('Drover-Min-Position', 'Answer only from a state that has reached this position')
      : header('Idempotency-Key', 'Makes a retry of a change safe for 24 hours'),
    ...(method !== 'GET' && (inPath.length > 0 || method === 'PATCH')
      ? [header('If-Match', 'Refuse as `stale` unless the resource still has this `ETag`')]
      : []),
  ];
}

const operationOf = (operationId: string, route: Route): Schema => ({
  operationId,
  summary: route.summary,
  tags: [route.path.split('/')[2] ?? 'health'],
  parameters: parametersOf(route),
  ...(route.access === 'anyone' ? { security: [] } : { description: `Roles: ${rolesOf(route).join(', ')}.` }),
  ...(route.body && route.body !== 'EmptyRequest' && { requestBody: requestOf(route, route.body) }),
  responses: {
    [route.status ?? 200]: { description: 'Done', content: contentOf(route.response) },
    default: { description: 'Refused', content: { 'application/problem+json': { schema: reference('Problem') } } },
  },
});

export function openApiDocument(version: string): Schema {
  const paths: Record<string, Record<string, Schema>> = {};
  for (const [name, route] of allRoutes) {
    (paths[route.path.replace(/:(\w+)/g, '{$1}')] ??= {})[route.method.toLowerCase()] = operationOf(name, route);
  }
  const schemas = Object.entries(shapes).filter(([name]) => !name.endsWith('Query'));
  return {
    openapi: '3.1.0',
    info: { title: 'drover', version, description: 'A cluster manager for virtual machines.' },
    security: [{ token: [] }],
    paths,
    components: {
      securitySchemes: { token: { type: 'http', scheme: 'bearer' } },
      schemas: Object.fromEntries(schemas.map(([name, shape]) => [name, schemaOf(shape)])),
    },
  };
}
