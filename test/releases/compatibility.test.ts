// The promise to programs: what was written against any release keeps working. A failure here is mended in the code.
import { join } from 'node:path';
import { apiBreaks, eventBreaks } from '../support/breaks';
import { currentContracts, FIXTURES, frozenVersions, readPacked } from '../support/fixtures';

const frozen = (version: string, name: string) => JSON.parse(readPacked(join(FIXTURES, version, `${name}.json.gz`)));

let contracts: string;
const current = () => JSON.parse(contracts);

beforeAll(async () => {
  contracts = JSON.stringify(await currentContracts());
});

describe.each(frozenVersions())('a program written against %s', (version) => {
  test('can still use every route', () => {
    expect(apiBreaks(frozen(version, 'openapi'), current().openapi)).toEqual([]);
  });

  test('can still read every event', () => {
    expect(eventBreaks(frozen(version, 'events.schema'), current()['events.schema'])).toEqual([]);
  });
});

describe('the comparison', () => {
  const afterApi = (change: (schemas: any, paths: any) => unknown) => {
    const { openapi } = current();
    change(openapi.components.schemas, openapi.paths);
    return apiBreaks(current().openapi, openapi);
  };
  const afterEvents = (change: (data: any, catalogue: any) => unknown) => {
    const catalogue = current()['events.schema'];
    change(catalogue.$defs['instance.created'], catalogue);
    return eventBreaks(current()['events.schema'], catalogue);
  };

  test.each<[string, (schemas: any, paths: any) => unknown]>([
    ['GET /v1/cluster is gone', (_, paths) => delete paths['/v1/cluster']],
    ['GET /v1/usage 200 as application/json is gone', (_, paths) => (paths['/v1/usage'].get.responses = {})],
    ['GET /v1/events parameters.after is gone', (_, paths) => (paths['/v1/events'].get.parameters = [])],
    ['GET /healthz now needs a token', (_, paths) => delete paths['/healthz'].get.security],
    ['POST /v1/instances body.count is gone', (schemas) => delete schemas.CreateInstanceRequest.properties.count],
    [
      'POST /v1/instances body.cores is now required',
      (schemas) => schemas.CreateInstanceRequest.required.push('cores'),
    ],
    [
      'POST /v1/instances body.count has a stricter maximum',
      (schemas) => (schemas.CreateInstanceRequest.properties.count.maximum = 5),
    ],
    [
      'POST /v1/instances body.driver has lost the value sim',
      (schemas) => (schemas.CreateInstanceRequest.properties.driver.enum = ['qemu']),
    ],
    [
      'POST /v1/instances body.driver has a stricter maxLength',
      (schemas) => (schemas.CreateInstanceRequest.properties.driver = { type: 'string', maxLength: 3 }),
    ],
    ['GET /v1/hosts 200.items[].name may now be absent', (schemas) => (schemas.HostView.required = [])],
    [
      'GET /v1/hosts 200.items[].name may now be null',
      (schemas) => (schemas.HostView.properties.name.type = ['string', 'null']),
    ],
  ])('finds that %s', (expected, change) => {
    expect(afterApi(change)).toContain(expected);
  });

  test.each<[string, (data: any, catalogue: any) => unknown]>([
    ['drover.instance.created.cores is gone', (data) => delete data.properties.cores],
    ['drover.instance.created.cores may now be string', (data) => (data.properties.cores.type = 'string')],
    ['drover.instance.created is gone', (_, catalogue) => (catalogue.oneOf = [])],
    ['event.actor is gone', (_, catalogue) => delete catalogue.properties.actor],
  ])('finds that %s', (expected, change) => {
    expect(afterEvents(change)).toContain(expected);
  });

  test('allows additions', () => {
    const added = { type: 'string' };
    expect(
      afterApi((schemas, paths) => {
        schemas.CreateInstanceRequest.properties.colour = schemas.HostView.properties.colour = added;
        schemas.HostView.required.push('colour');
        paths['/v1/colours'] = paths['/v1/hosts'];
      }),
    ).toEqual([]);
    expect(afterEvents((data) => (data.properties.colour = added))).toEqual([]);
  });
});
