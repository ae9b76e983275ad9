import { allRoutes } from '#libs/contract';
import { REASON_CODES } from '#libs/domain';
import { openApiDocument } from './openapi';

let text: string;
let components: any;
let operations: any[];

beforeAll(async () => {
  text = JSON.stringify(await openApiDocument('1.2.3'));
  ({ components } = JSON.parse(text));
  operations = Object.entries<any>(JSON.parse(text).paths).flatMap(([path, methods]) =>
    Object.entries<any>(methods).map(([method, operation]) => ({ path, method, ...operation })),
  );
});

test('every route is there once, under a name of its own', () => {
  const documented = operations.map(({ operationId, method, path }) => `${operationId} ${method} ${path}`);
  const served = allRoutes.map(
    ([id, { method, path }]) =>
      `${id} ${method.toLowerCase()} ${path.replace(':ref', '{ref}').replace(':name', '{name}')}`,
  );
  expect(documented.sort()).toEqual(served.sort());
  expect(new Set(allRoutes.map(([id]) => id)).size).toBe(allRoutes.length);
});

test('no reference dangles', () => {
  const targets = [...text.matchAll(/"\$ref":"([^"]*)"/g)].map(([, target]) => target);
  const known = Object.keys(components.schemas).map((name) => `#/components/schemas/${name}`);
  expect(known).toEqual(expect.arrayContaining(targets));
  expect(targets).toContain('#/components/schemas/ForwardRequest');
});

test('an operation declares a path parameter exactly when its path has one', () => {
  const declaring = operations.filter(({ parameters }) => parameters.some((each: any) => each.in === 'path'));
  expect(declaring).toEqual(operations.filter(({ path }) => path.includes('{ref}')));
});

test('only joining, redeeming a ticket and the health routes need no token', () => {
  const open = operations.filter(({ security }) => security?.length === 0);
  expect(open.map(({ path }) => path).sort()).toEqual(['/healthz', '/readyz', '/v1/join', '/v1/tickets/redeem']);
});

test('a schema has the rules of its class and of the class that it extends', () => {
  expect(components.schemas.CreateInstanceRequest).toMatchObject({
    required: ['name'],
    properties: { name: { maxLength: 63 }, cores: { type: 'integer', minimum: 1 } },
  });
  expect(components.schemas.ChangeInstanceRequest.properties).not.toHaveProperty('name');
});

test('every shape with a reason has its code beside it, from one list of them all', () => {
  const shapes = Object.values<any>(components.schemas).filter(({ properties }) => properties?.reason);
  expect(shapes.length).toBeGreaterThan(10);
  for (const { properties, required } of shapes) {
    expect(required).toContain('reasonCode');
    expect(JSON.stringify(properties.reasonCode)).toContain('#/components/schemas/ReasonCode');
  }
  expect(components.schemas.ReasonCode.enum).toEqual(REASON_CODES);
});
