import { execFileSync } from 'node:child_process';
import { appendFileSync, cpSync } from 'node:fs';
import { join } from 'node:path';
import { sharedCluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { ROOT } from '../support/program';

const cluster = sharedCluster(['--hosts', '0']);

const EXAMPLES = join(ROOT, 'examples/charms');
const packed = (folder: string): Buffer => execFileSync('tar', ['-cz', '-C', folder, '.']);

function changedBlog(name: string, file: string, addition: string): Buffer {
  const folder = join(cluster.scratch, name);
  cpSync(join(EXAMPLES, 'blog'), folder, { recursive: true, verbatimSymlinks: true });
  appendFileSync(join(folder, file), addition);
  return packed(folder);
}

test('a charm is uploaded, revised, found by any form of its name, and deleted with its blob', async () => {
  const { api } = cluster;
  for (const type of ['application/gzip', 'application/json', 'application/x-www-form-urlencoded', 'nonsense'])
    expect(
      await api.send('POST', '/v1/charms', packed(join(EXAMPLES, 'blog')), { 'content-type': type }),
    ).toMatchObject({
      status: 201,
      body: { id: 'local:any/blog-0', options: { title: { default: 'My blog' } } },
    });
  const revised = await api.post('/v1/charms', changedBlog('revised', 'revision', '5\n'));
  const path = (ref: string) => `/v1/charms/${encodeURIComponent(ref)}`;
  for (const ref of ['blog', 'blog-5', 'local:any/blog-5']) expect(await api.get(path(ref))).toEqual(revised);
  for (const name of ['db', 'logger']) await api.post('/v1/charms', packed(join(EXAMPLES, name)));

  const blobStatus = async () => (await api.send('GET', `/v1/blobs/${revised.digest}`)).status;
  expect(await blobStatus()).toBe(200);
  await api.delete(path(revised.id));
  const { items } = await api.get('/v1/charms');
  expect(items).toMatchObject(['blog', 'db', 'logger'].map((name) => ({ id: `local:any/${name}-0` })));
  await eventually(async () => expect(await blobStatus()).toBe(404));
});

test('a bad charm is refused with its file, line and key, and nothing is stored', async () => {
  const { api } = cluster;
  const position = await api.position();
  const refusal = async (body?: Buffer) => (await api.send('POST', '/v1/charms', body)).body;
  expect(await refusal(changedBlog('bad', 'config.yaml', '  version:\n    default: 1.10\n'))).toMatchObject({
    code: 'invalid',
    detail: expect.stringMatching(/^config\.yaml:7: options\.version\.default: .*quotes/),
  });
  expect(await refusal()).toMatchObject({ code: 'invalid', detail: expect.stringContaining('expected a .tar.gz') });
  expect(await refusal(Buffer.alloc(97 * 2 ** 20))).toMatchObject({ code: 'too-large' });
  expect(await api.position()).toBe(position);
});
