import { Controller, Module, RequestMapping, RequestMethod } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import * as api from '@nestjs/swagger';
import { allRoutes, MERGE_PATCH_TYPE, rolesOf, type Route } from '#libs/contract';
import { fieldsOf, shapes } from '#libs/contract/shapes';
import { REASON_CODES } from '#libs/domain';

const JSON_TYPE = 'application/json';
const RAW_TYPES = { text: 'text/plain', bytes: 'application/octet-stream' };

const typeOf = (shape: Route['response']): string =>
  shape === 'text' || shape === 'bytes' ? RAW_TYPES[shape] : JSON_TYPE;

function schemaOf(shape: Route['response']): object {
  if (shape === 'text') return { type: 'string' };
  if (shape === 'bytes') return { type: 'string', format: 'binary' };
  return typeof shape === 'string'
    ? { $ref: api.getSchemaPath(shape) }
    : { anyOf: api.refs(...shape.map((name) => shapes[name])) };
}

const header = (name: string, description: string): MethodDecorator =>
  api.ApiHeader({ name, description, required: false });

function* decoratorsOf(operationId: string, route: Route): Generator<MethodDecorator> {
  const { method, path, summary, query, body, response, status = 200 } = route;
  const access = route.access === 'anyone' ? { security: [] } : { description: `Roles: ${rolesOf(route).join(', ')}.` };
  yield RequestMapping({ path, method: RequestMethod[method] });
  yield api.ApiOperation({ operationId, summary, tags: [path.split('/')[2] ?? 'health'], ...access });
  for (const [name] of path.matchAll(/(?<=:)\w+/g)) yield api.ApiParam({ name, type: String });
  for (const [name, { rule, description }] of query ? fieldsOf(shapes[query]) : [])
    yield api.ApiQuery({ name, description, schema: rule.schema, required: false });
  if (method === 'GET') yield header('Drover-Min-Position', 'Answer only from a state that has reached this position');
  else yield header('Idempotency-Key', 'Makes a retry of a change safe for 24 hours');
  if (method === 'PATCH' || (method !== 'GET' && path.includes(':')))
    yield header('If-Match', 'Refuse as `stale` unless the resource still has this `ETag`');
  if (body && body !== 'EmptyRequest') {
    yield api.ApiConsumes(...(method === 'PATCH' ? [MERGE_PATCH_TYPE] : []), typeOf(body));
    yield api.ApiBody({ schema: schemaOf(body), required: false });
  }
  yield api.ApiResponse({
    status,
    description: 'Done',
    content: { [typeOf(response)]: { schema: schemaOf(response) } },
  });
  yield api.ApiDefaultResponse({
    description: 'Refused',
    content: { 'application/problem+json': { schema: schemaOf('Problem') } },
  });
}

/**
 * Swagger reads controllers. The gateway's own serve a whole table of actions from one method, and the console outside
 * Nest, so it is given one with a method for each route. This one never serves.
 */
function routeTableModule(): new () => object {
  @Controller()
  class RouteTable {}
  for (const [name, route] of allRoutes) {
    const method = Reflect.decorate([...decoratorsOf(name, route)].reverse(), RouteTable.prototype, name, {
      value: () => undefined,
    });
    Object.defineProperty(RouteTable.prototype, name, method);
  }
  @Module({ controllers: [RouteTable] })
  class RouteTableModule {}
  return RouteTableModule;
}

export async function openApiDocument(version: string): Promise<api.OpenAPIObject> {
  const app = await NestFactory.create(routeTableModule(), new FastifyAdapter(), { abortOnError: false });
  const config = new api.DocumentBuilder()
    .setOpenAPIVersion('3.1.0')
    .setTitle('drover')
    .setVersion(version)
    .setDescription('A cluster manager for virtual machines.')
    .addSecurity('token', { type: 'http', scheme: 'bearer' })
    .addSecurityRequirements('token')
    .build();
  // A query's fields are parameters, and `AsOf` only lends its field to other answers.
  const description = 'A stable name for a reason. A later release may add more, so allow for one that you do not know';
  config.components = {
    ...config.components,
    schemas: { ReasonCode: { type: 'string', enum: [...REASON_CODES], description } },
  };
  const extraModels = Object.values(shapes).filter(({ name }) => !/Query$|AsOf$/.test(name));
  return api.SwaggerModule.createDocument(app, config, { extraModels, autoTagControllers: false });
}
