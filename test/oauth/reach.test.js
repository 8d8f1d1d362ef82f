/** A server's metadata leads to no internal address. Only this file's own servers on loopback are ever aimed at. */
import { expect, test } from 'vitest';
import { loadConfig } from '../../src/deployment/config/config.ts';
import { begin } from '../../src/gateways/mcp/oauth/flow.ts';
import { CheckedFetcher } from '../../src/gateways/mcp/oauth/reach.ts';
import { targetOf } from '../../src/gateways/mcp/oauth/target.ts';
import { isInternal } from '../../src/util/addresses.ts';
import { listening } from './support.js';

/** A server on loopback that counts its connections. */
async function bystander(host, answer = (_, response) => response.end('{}')) {
  const { server, origin } = await listening(answer, host);
  const counted = { origin, port: new URL(origin).port, connections: 0 };
  server.on('connection', () => counted.connections++);
  return counted;
}

const answering = (table) => async (name) => table[name].map((address) => ({ address, family: 4 }));

test('every spelling of an internal address is known for one', () => {
  const addressOf = (host) => new URL(`https://${host}/`).hostname.replace(/^\[|\]$/g, '');
  const internal = `127.1 0x7f000001 2130706433 0177.0.0.1 0.0.0.0 10.1.2.3 172.31.0.1 192.168.0.1 169.254.1.1 100.100.1.1
    224.0.0.1 255.255.255.255 [::] [::1] [::ffff:127.0.0.1] [::ffff:a9fe:101] [::127.0.0.1] [::ffff:0:7f00:1] [fe80::1]
    [fd00::1] [fec0::1] [ff02::1] [64:ff9b::10.0.0.1] [64:ff9b:1::1] [2002:7f00:1::] [2001:0:1::1]`;
  const open = '1.2.3.4 172.32.0.1 100.128.0.1 [2600::1] [::ffff:1.2.3.4] [64:ff9b::1.2.3.4]';
  expect(internal.split(/\s+/).filter((host) => !isInternal(addressOf(host)))).toEqual([]);
  expect(open.split(' ').map(addressOf).filter(isInternal)).toEqual([]);
  expect(['fe80::1%eth0', 'no address'].map(isInternal)).toEqual([true, true]);
});

test('a public server leads to no internal address, by a literal, a name or a mixed answer', async () => {
  const inside = await bystander();
  const lookUp = answering({
    'mcp.example': ['1.2.3.4'],
    'inside.example': ['127.0.0.1'],
    'mixed.example': ['127.0.0.1', '1.2.3.4'],
    localhost: ['127.0.0.1'],
  });
  const reach = new CheckedFetcher({ server: 'https://mcp.example/mcp', lookUp });
  for (const start of [
    'http://127.0.0.1',
    'http://localhost',
    'https://0x7f.1',
    'https://[::ffff:7f00:1]',
    'https://inside.example',
  ])
    await expect(reach.fetch(`${start}:${inside.port}/`)).rejects.toThrow('internal address');
  await expect(reach.check(new URL('https://mixed.example'))).rejects.toThrow('internal address');
  for (const url of ['http://mcp.example/', 'file:///notes', 'javascript:void(0)', 'https://a:b@mcp.example/'])
    await expect(reach.check(new URL(url))).rejects.toThrow('does not open it');
  expect(inside.connections).toBe(0);
});

test('a name cannot turn inward after it is checked, or after the login', async () => {
  const [first, second] = await Promise.all([bystander(), bystander('127.0.0.2')]);
  const answers = ['127.0.0.2', '127.0.0.1'];
  const lookUp = async () => [{ address: answers.shift(), family: 4 }];
  const reach = new CheckedFetcher({ server: `http://localhost:${second.port}/mcp`, lookUp });
  for (const _ of [1, 2]) await reach.fetch(`http://localhost:${second.port}/`);
  expect([second.connections, answers]).toEqual([2, ['127.0.0.1']]);

  const inward = { server: 'https://mcp.example/mcp', lookUp: answering({ 'mcp.example': ['127.0.0.1'] }) };
  await expect(new CheckedFetcher(inward).fetch(first.origin)).rejects.toThrow('internal address');
  const later = new CheckedFetcher({ ...inward, wasInternal: false });
  await expect(later.fetch(`https://mcp.example:${first.port}/`)).rejects.toThrow('internal address');
  expect(first.connections).toBe(0);
});

/** A server at 127.0.0.1 that is its own authorization server, but for what `changes` gives. */
async function beginAt(changes, oauth = true) {
  const { origin } = await bystander(undefined, ({ url }, response) => {
    const { header = `${origin}/about`, about, metadata, moved } = changes;
    if (url === '/mcp')
      return response.writeHead(401, { 'www-authenticate': `Bearer resource_metadata="${header}"` }).end();
    if (moved) return response.writeHead(307, { location: moved }).end();
    const own = { resource: origin, authorization_servers: [origin], ...about };
    response.end(JSON.stringify(url === '/about' ? own : { ...issuerAt(origin), ...metadata }));
  });
  const config = loadConfig({ services: { notes: { url: `${origin}/mcp`, oauth } } });
  // With no secret of a client, it asks no tenant where that went before.
  return begin(undefined, targetOf(config.services.get('notes'), config), 'http://127.0.0.1/callback');
}

/** It serves as the issuer's metadata and as its answer to a registration. */
const issuerAt = (issuer) => ({
  issuer,
  ...Object.fromEntries(
    ['authorization', 'token', 'registration'].map((name) => [`${name}_endpoint`, `${issuer}/${name}`]),
  ),
  response_types_supported: ['code'],
  client_id: 'new',
  redirect_uris: [],
});

test('a server on loopback may name its own host, and no other unless the operator has', async () => {
  const other = await bystander('127.0.0.2', (_, response) => response.end(JSON.stringify(issuerAt(other.origin))));
  expect((await beginAt({})).url).toContain('client_id=new');
  const endpoints = ['authorization', 'token', 'registration'].map((name) => ({ [`${name}_endpoint`]: other.origin }));
  const about = { authorization_servers: [other.origin] };
  for (const changes of [{ header: other.origin }, { about }, ...endpoints.map((metadata) => ({ metadata }))])
    await expect(beginAt(changes)).rejects.toThrow('internal address');
  await expect(beginAt({ metadata: { issuer: other.origin } })).rejects.toThrow('another issuer');
  await expect(beginAt({ moved: other.origin })).rejects.toMatchObject({ reasonCodes: ['LOGIN_FAILED'] });
  await expect(beginAt({ about: { resource: other.origin } })).rejects.toThrow('another resource');
  await expect(
    beginAt({ about: { padding: 'x'.repeat(300_000) }, metadata: { padding: 'x'.repeat(300_000) } }),
  ).rejects.toThrow('256 KiB');
  expect(other.connections).toBe(0);
  expect((await beginAt({ about }, { issuer: other.origin })).url).toContain(`${other.origin}/authorization?`);
});
