import { once } from 'node:events';
import { createServer, request as httpRequest } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { buffer } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { PAY } from '../mcp/support.js';
import { quickProject, rootGrant } from '../support/project.js';
import { credentials, serve } from '../support/served.js';

export const TOOLS = {
  pay: { ...PAY, route: 'POST /suppliers/{supplier}/payments?notify' },
  list: { verbs: ['read'], route: 'GET /payments' },
};

/** An API on loopback that keeps what it receives. Set `handle` to change its reply. */
export async function upstream(tls) {
  const api = { received: [], handle: (_, response) => response.end('{}') };
  const listener = async (request, response) => {
    const { method, url, headers } = request;
    const received = { method, url, headers, body: String(await buffer(request)) };
    api.received.push(received);
    api.handle(received, response, request);
  };
  api.server = tls ? createTlsServer(tls, listener) : createServer(listener);
  await once(api.server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => api.server.close().closeAllConnections());
  api.url = `${tls ? 'https' : 'http'}://127.0.0.1:${api.server.address().port}`;
  return api;
}

/** Sends the path as it is written, which `fetch` would tidy. An object is sent as JSON. */
export async function send(origin, method, path, { body, headers, signal } = {}) {
  const bytes = body?.constructor === Object ? JSON.stringify(body) : body;
  const typed = bytes && { 'content-type': 'application/json', 'content-length': Buffer.byteLength(bytes) };
  const all = Object.fromEntries(Object.entries({ ...typed, ...headers }).filter(([, value]) => value !== undefined));
  const [response] = await once(
    httpRequest(origin, { method, path, headers: all, signal, agent: false }).end(bytes),
    'response',
  );
  const text = String(await buffer(response));
  return { status: response.statusCode, headers: response.headers, text, outcome: response.headers['procura-outcome'] };
}

/** `call(method, path, body, headers, signal)`, with a token for the service. */
export const clientOf = (url, service, token) => (method, path, body, headers, signal) =>
  send(url, method, `/api/${service}${path}`, {
    body,
    headers: { authorization: `Bearer ${token}`, ...headers },
    signal,
  });

/** A served project whose service `bank` is an API, with the grant `root` issued. */
export async function apiBank({ tools = TOOLS, service, services, config, rules = [], grant, start = serve } = {}) {
  const api = await upstream();
  const site = quickProject({
    'procura.yaml': {
      policy: { default: 'allow', rules },
      services: { bank: { api: api.url, tools, ...service }, ...services },
      ...config,
    },
  });
  const procura = await site.open();
  await procura.grants.issue(rootGrant(grant));
  const server = await start(site);
  const admin = await credentials(site);
  const token = await admin.token('root', 'bank');
  const call = clientOf(server.url, 'bank', token);
  const pay = (invoice, fields, ...rest) =>
    call('POST', '/suppliers/s-1/payments', { invoice, amount: '10.00', ...fields }, ...rest);
  const client = async (name) => clientOf(server.url, name, await admin.token('root', name));
  return { site, api, procura, server, admin, token, call, pay, client };
}
