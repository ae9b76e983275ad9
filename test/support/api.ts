import { eventually } from './eventually';
import { LIMIT_MS } from './limit';

export type Response = { status: number; headers: Headers; body: any };

/** Plain HTTP, so that the tests check the contract and not the project's own client. */
export class Api {
  constructor(
    readonly url: string,
    readonly token: string,
  ) {}

  /** A string or a buffer is sent as it is. */
  async send(method: string, path: string, body?: unknown, headers: Record<string, string> = {}): Promise<Response> {
    const raw = typeof body === 'string' || Buffer.isBuffer(body);
    const response = await fetch(this.url + path, {
      method,
      headers: { authorization: `Bearer ${this.token}`, 'content-type': 'application/json', ...headers },
      body: raw || body === undefined ? body : JSON.stringify(body),
      signal: AbortSignal.timeout(LIMIT_MS),
    });
    const isJson = response.headers.get('content-type')?.includes('json');
    return {
      status: response.status,
      headers: response.headers,
      body: await (isJson ? response.json() : response.text()),
    };
  }

  /** The body of a request that has to succeed. */
  async ok(method: string, path: string, body?: unknown): Promise<any> {
    const response = await this.send(method, path, body);
    if (response.status >= 300) throw new Error(`${method} ${path}: ${JSON.stringify(response.body)}`);
    return response.body;
  }

  get = (path: string) => this.ok('GET', path);
  post = (path: string, body?: unknown) => this.ok('POST', path, body);
  patch = (path: string, body: unknown) => this.ok('PATCH', path, body);
  delete = (path: string) => this.ok('DELETE', path);

  position = async (): Promise<number> => (await this.get('/v1/cluster')).position;

  /** A simulated instance, unless the request says otherwise. */
  create = (name: string, request: object = {}) => this.post('/v1/instances', { name, driver: 'sim', ...request });

  async reaches(ref: string, state: string): Promise<any> {
    const instance = await this.get(`/v1/instances/${ref}?wait=${state}&timeout=60`);
    expect(instance).toMatchObject({ state });
    return instance;
  }

  async running(name: string, request: object = {}): Promise<any> {
    return this.reaches((await this.create(name, request)).id, 'running');
  }

  /** Waits until what is at the path has these fields. */
  shows(path: string, fields: object): Promise<any> {
    return eventually(async () => {
      const body = await this.get(path);
      expect(body).toMatchObject(fields);
      return body;
    });
  }

  async emptyTrash(): Promise<void> {
    for (const { id } of (await this.get('/v1/trash')).items) await this.delete(`/v1/trash/${id}`);
  }

  async events(after = 0): Promise<any[]> {
    const { items, next } = await this.get(`/v1/events?after=${after}&limit=10000`);
    return next === after ? [] : [...items, ...(await this.events(next))];
  }

  async history(ref: string): Promise<string[]> {
    const { items } = await this.get(`/v1/instances/${ref}/events`);
    return items.map(({ type }: any) => type.replace('drover.instance.', ''));
  }
}
