import { type ArgumentMetadata, Injectable, type PipeTransform } from '@nestjs/common';
import type { Route } from '#libs/contract';
import { parseBody, parseGroupSpec, parseQuery } from '#libs/contract/shapes';
import { notFound } from '#libs/domain';
import { type Caller, confinedProjectOf, projectMeantBy } from '../access/caller';
import { invalid, problemOf } from './problems';
import type { Exchange, Input, RoutedRequest } from './serve';

function bodyOf({ body: shape = 'EmptyRequest' }: Route, given: unknown): unknown {
  if (shape === 'bytes') return given;
  return shape === 'GroupSpecRequest' ? parseGroupSpec(given) : parseBody(shape, given);
}

/** To one who is confined to a project, there is no other. */
function withProjectOf(caller: Caller, query: Readonly<{ project?: string; allProjects?: boolean }>): object {
  const { project: asked, allProjects } = query;
  const only = confinedProjectOf(caller);
  if (allProjects) {
    if (asked !== undefined) throw invalid('allProjects', 'cannot be combined with one project');
    return only ? Object.assign(query, { project: only.id, allProjects: false }) : query;
  }
  if (only && asked !== undefined && asked !== only.id && asked.toLowerCase() !== only.name.toLowerCase())
    throw problemOf(notFound('project', asked, 'project').refusal);
  const project = projectMeantBy(caller, asked);
  return project === undefined ? query : Object.assign(query, { project });
}

export function inputOf<R extends Route>({ request, reply }: Exchange): Input<R> {
  const { route, params, query: given } = request as RoutedRequest;
  const asked: object = parseQuery(route.query ?? 'ProjectQuery', given);
  const query: unknown = route.access === 'anyone' ? asked : withProjectOf(request.caller, asked);
  const { ref = '', name = '' } = params;
  return { request, reply, ref, name, query, body: bodyOf(route, request.body) } as Input<R>;
}

/** Checks the query and the body of an `@In()` parameter against the classes that its route names. */
@Injectable()
export class ValidationPipe implements PipeTransform {
  transform(value: unknown, { type }: ArgumentMetadata): unknown {
    return type === 'custom' ? inputOf(value as Exchange) : value;
  }
}
