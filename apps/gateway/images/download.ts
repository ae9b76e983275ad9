// The gateway can reach servers that its caller cannot, so a refusal repeats nothing that one sent but its status.
import { get as getHttp, type IncomingMessage } from 'node:http';
import { get as getHttps } from 'node:https';
import { codeOf } from '#libs/runtime';
import { SILENCE_MS } from '../http/chunks';
import { ApiProblem, invalid } from '../http/problems';

const MAX_REDIRECTS = 5;
const REDIRECTS = new Set([301, 302, 303, 307, 308]);

const badUrl = (fault: string): ApiProblem => invalid('url', fault);

function parseUrl(text: string, base?: URL): URL | undefined {
  const url = URL.canParse(text, base?.href) ? new URL(text, base) : undefined;
  return url?.protocol === 'http:' || url?.protocol === 'https:' ? url : undefined;
}

/** Not `fetch`, which unpacks what a server calls compressed, where the checksum is of the file as it lies there. */
function request(url: URL, signal: AbortSignal): Promise<IncomingMessage> {
  const get = url.protocol === 'https:' ? getHttps : getHttp;
  const headers = { 'user-agent': 'drover', 'accept-encoding': 'identity' };
  let silence: NodeJS.Timeout | undefined;
  return new Promise<IncomingMessage>((resolve, reject) => {
    const asked = get(url, { signal, headers, agent: false }, resolve).on('error', reject);
    silence = setTimeout(() => asked.destroy(badUrl(`no answer came for ${SILENCE_MS / 1000} s`)), SILENCE_MS);
  })
    .catch((error: unknown) => {
      throw error instanceof ApiProblem ? error : badUrl(`cannot be fetched (${codeOf(error) ?? 'it is malformed'})`);
    })
    .finally(() => clearTimeout(silence));
}

/** The caller destroys the response. */
export async function download(address: string, signal: AbortSignal): Promise<IncomingMessage> {
  let url = parseUrl(address);
  if (!url) throw badUrl('must be an http or https URL');
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const response = await request(url, signal);
    const { statusCode = 0, headers } = response;
    if (statusCode === 200) return response;
    response.destroy();
    if (!REDIRECTS.has(statusCode) || !headers.location) throw badUrl(`its server answered with status ${statusCode}`);
    url = parseUrl(headers.location, url);
    if (!url) throw badUrl('redirects to something that is not an http or https URL');
  }
  throw badUrl(`redirects more than ${MAX_REDIRECTS} times`);
}
