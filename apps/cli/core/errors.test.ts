import { ApiError } from '#libs/client';
import { type Problem, type Route, routes } from '#libs/contract';
import { describeError } from './errors';

test('--force is advised by the code of a refusal, whatever its words', () => {
  const adviceOn = (route: Route, code: string) =>
    describeError(new ApiError({ status: 409, code, detail: 'nein' } as Problem), { route, inputs: {}, examples: [] })
      .advice;
  expect(adviceOn(routes.removeHost, 'in-use')).toEqual([expect.stringContaining('--force')]);
  expect(adviceOn(routes.removeHost, 'wrong-state')).toEqual([]);
  expect(adviceOn(routes.deleteNetwork, 'in-use')).toEqual([]);
});
