/** The proxy is the test's own, and answers in the place of hosts that do not exist. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, onTestFinished, test, vi } from 'vitest';
import { loadConfig } from '../../src/deployment/config/config.ts';
import { outboundOf, wasNotSent } from '../../src/deployment/outbound.ts';
import { CheckedFetcher } from '../../src/gateways/mcp/oauth/reach.ts';
import { webFetch } from '../../src/util/network.ts';

async function listening(host = '127.0.0.1') {
  const seen = [];
  const server = createServer(({ url, headers }, response) => {
    seen.push(`${url} ${headers['user-agent'].split('/')[0]}`);
    response.end();
  });
  server.on('connect', ({ url }, socket) => {
    seen.push(`CONNECT ${url}`);
    socket.end('HTTP/1.1 403 Forbidden\r\n\r\n');
  });
  await once(server.listen(0, host), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { seen, address: `${host}:${server.address().port}` };
}

async function proxied() {
  const proxy = await listening();
  for (const name of ['http_proxy', 'https_proxy', 'no_proxy', 'NO_PROXY']) vi.stubEnv(name, undefined);
  vi.stubEnv('HTTP_PROXY', `http://${proxy.address}`);
  vi.stubEnv('HTTPS_PROXY', proxy.address);
  onTestFinished(() => vi.unstubAllEnvs());
  return proxy;
}

function viaGateway(url) {
  const config = loadConfig({ services: { bank: { api: url } } });
  const outbound = outboundOf(config.services.get('bank'), config, undefined);
  onTestFinished(() => outbound.close());
  return outbound.request({ method: 'GET', url });
}

test.each([
  ['a gateway', viaGateway],
  ['a lookup', webFetch],
])("%s says who it is and takes the environment's proxy, but never to loopback", async (_, get) => {
  const [proxy, local] = await Promise.all([proxied(), listening('127.0.0.2')]);
  await get('http://bank.invalid/a');
  const error = await get('https://bank.invalid/b').catch((thrown) => thrown);
  await get(`http://${local.address}/c`);
  expect(proxy.seen).toEqual(['http://bank.invalid/a procura', 'CONNECT bank.invalid:443']);
  expect(local.seen).toEqual(['/c procura']);
  expect(get === viaGateway ? wasNotSent(error) : error instanceof Error).toBe(true);

  // This spelling of the test's own server does not count as loopback, so only NO_PROXY can exempt it.
  const mapped = `http://${local.address.replace('127.0.0.2', '[::ffff:7f00:2]')}/d`;
  await get(mapped);
  vi.stubEnv('NO_PROXY', 'other.invalid, [::ffff:7f00:2]');
  await get(mapped);
  expect([proxy.seen.length, local.seen]).toEqual([3, ['/c procura', '/d procura']]);
});

test('a login takes the proxy, but not to a name that is known to be internal', async () => {
  const proxy = await proxied();
  const lookUp = async (name) => (name === 'inside.invalid' ? [{ address: '127.0.0.1', family: 4 }] : []);
  const reach = new CheckedFetcher({ server: 'https://mcp.invalid/', lookUp });
  await expect(reach.fetch('https://issuer.invalid/')).rejects.toThrow('did not answer');
  await expect(reach.fetch('https://inside.invalid/')).rejects.toThrow('internal address');
  expect(proxy.seen).toEqual(['CONNECT issuer.invalid:443']);
});
