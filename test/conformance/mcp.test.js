/** The official MCP conformance suite. It needs Node 22: on an older one, run `npm install` in ./node22 first. */
import { execFile } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { request as forward } from 'node:http';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { listen, olderOnHttp, served } from '../mcp/web.js';
import { project, ROOT, rootGrant } from '../support/project.js';
import { build, TOOLS } from './fixture.js';

const SUITE = join(ROOT, 'node_modules/@modelcontextprotocol/conformance/dist/index.js');
const NODE =
  Number.parseInt(process.versions.node, 10) >= 22
    ? process.execPath
    : join(ROOT, 'test/conformance/node22/node_modules/node/bin/node');

/** For each scenario, what its failed checks said. */
async function failuresAt(url) {
  const { folder, path } = project();
  await new Promise((done) => execFile(NODE, [SUITE, 'server', '--url', url, '--suite', 'all', '-o', folder], done));
  const entryOf = (name) => [
    name.replace(/^server-|-\d{4}-\d\d-\d\dT.*$/g, ''),
    JSON.parse(readFileSync(path(name, 'checks.json'), 'utf8'))
      .filter(({ status }) => status === 'FAILURE')
      .map(({ id, errorMessage }) => `${id}: ${errorMessage}`),
  ];
  return Object.fromEntries(readdirSync(folder).map(entryOf));
}

/** The suite cannot log in, so this adds the token. It keeps the name in Host, and the gateway's answer to it. */
function withToken({ url, token }) {
  const { port } = new URL(url);
  return listen((request, response) => {
    const atGateway = (value) => value.replace(`:${request.socket.localPort}`, `:${port}`);
    const { host, origin } = request.headers;
    const headers = {
      ...request.headers,
      authorization: `Bearer ${token}`,
      host: atGateway(host),
      ...(origin && { origin: atGateway(origin) }),
    };
    const sent = forward(url, { method: request.method, headers }, (answer) => {
      response.writeHead(answer.statusCode, answer.headers).flushHeaders();
      answer.on('error', () => {}).pipe(response);
    });
    request.pipe(sent.on('error', () => response.destroy()));
    response.on('close', () => sent.destroy());
  });
}

test.skipIf(!existsSync(NODE) && !process.env.PROCURA_REQUIRE_ALL)(
  'every scenario that a server passes directly, it passes through the gateway',
  { timeout: 300_000 },
  async () => {
    const web = await olderOnHttp(build);
    const tools = Object.fromEntries(Object.keys(TOOLS).map((name) => [name, { verbs: ['read'] }]));
    const services = {
      remote: { url: web.url, tools },
      local: { command: process.execPath, args: [join(ROOT, 'test/conformance/fixture.js'), 'stdio'], tools },
    };
    const files = project({ 'procura.yaml': { policy: { default: 'allow' }, serve: { max_servers: 6 }, services } });
    const hosts = ['static-text', 'static-binary', 'template', 'watched-resource'];
    await (await files.open()).grants.issue(
      rootGrant({
        resources: ['mcp://remote/**', 'mcp://local/**', ...hosts.map((host) => `test://${host}/**`)],
        aars_actions: ['read', 'subscribe'],
        inspection: { ceiling: 'I6' },
      }),
    );
    const site = await served(files);
    const direct = await failuresAt(web.url);
    // The fixture does not check Host. The gateway does, so it passes that scenario too.
    expect(Object.keys(direct).filter((name) => direct[name].length > 0)).toEqual(['dns-rebinding-protection']);
    expect(Object.keys(direct).length).toBeGreaterThanOrEqual(32);
    for (const service of Object.keys(services)) {
      const guarded = await failuresAt((await withToken(await site.at(service))).url);
      expect.soft(guarded, service).toEqual({ ...direct, 'dns-rebinding-protection': [] });
    }
  },
);
