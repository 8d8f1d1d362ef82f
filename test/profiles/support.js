import { chmodSync, existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { outcomeOf } from '../mcp/support.js';
import { json, person } from '../setup/coding-support.js';
import { ROOT } from '../support/project.js';

const INSTALLED = join(ROOT, 'test/profiles/installed/node_modules/.bin');
const REPLAY = join(ROOT, 'test/profiles/replay.js');
const CHROMIUM = '/usr/bin/chromium';
const LISTS = join(process.env.PROCURA_VECTORS ?? '', 'mcp-tools');

const lacks = (...paths) => !process.env.PROCURA_REQUIRE_ALL && !paths.every(existsSync);
export const lacksLists = lacks(LISTS);
export const lacksServers = lacks(INSTALLED, CHROMIUM);

/** What `wrap` is given: a client, or its file. */
export const FORMS = ['claude', '.mcp.json'];

export const listOf = (name) => JSON.parse(readFileSync(join(LISTS, `${name}.json`), 'utf8'));

/** A shared list by its name, or a file. */
export const replayed = (list, ...args) => ({
  command: 'node',
  args: [REPLAY, list.endsWith('.json') ? list : join(LISTS, `${list}.json`), ...args],
});

export const installed = (name, ...args) => ({ command: join(INSTALLED, name), args });

/** A program named docker that serves a list, so that a container's command line can be tried without an engine. */
export function containerOf(site, list, ...args) {
  const command = site.write('bin/docker', `#!/bin/sh\nexec node '${replayed(list).args.join("' '")}'\n`);
  chmodSync(command, 0o755);
  return { command, args: ['run', '-i', '--rm', ...args] };
}

const PAGE = `<title>Shop</title><input id="name" aria-label="Name"><input id="file" type="file">
  <button id="save" onclick="fetch('/saved', { method: 'POST' })">Save</button>
  <a id="away" href="http://shop.example/">Away</a> <a id="console" href="http://localhost:7411/console/">Console</a>`;

/** Playwright's server with a proxy that answers for every site itself, so the browser reaches nothing else. */
export async function browser() {
  const posted = [];
  const proxy = createServer((request, response) => {
    if (request.method === 'POST') posted.push(request.url);
    response.setHeader('content-type', 'text/html').end(PAGE);
  });
  await new Promise((resolve) => proxy.listen(0, '127.0.0.1', resolve));
  onTestFinished(() => proxy.close().closeAllConnections());
  const url = `http://127.0.0.1:${proxy.address().port}/`;
  const flags = ['--headless', '--isolated', '--no-sandbox', '--executable-path', CHROMIUM, '--proxy-server', url];
  return { url, posted, server: installed('playwright-mcp', ...flags) };
}

const VERDICTS = { approval_required: 'asks', denied: 'denied' };

/** A project with `.env`, whose servers are wrapped. `servers` may be a function of the site. */
export async function wrapped(form, servers, { files = {}, flags = [] } = {}) {
  const site = person({
    '.env': 'API_TOKEN=kq83hd72jsu61bd0\n',
    '.gitignore': '.env\n',
    'src/a.py': 'a = 1\n',
    ...files,
  });
  site.write('home/.gitconfig', '[user]\nname = a\nemail = a@example.com\n');
  site.write('app/.mcp.json', json({ mcpServers: typeof servers === 'function' ? servers(site) : servers }));
  const report = (await site.run(['wrap', form, '--yes', '--json', ...flags])).json;
  expect(report.unguarded).toEqual([]);
  const clients = {};
  const connect = (service) => {
    const { args, env } = JSON.parse(site.read('app/.mcp.json')).mcpServers[service];
    const words = args.slice(args.indexOf('mcp')).filter((word) => !word.startsWith('--wait'));
    return site.gateway(words, 'app', env);
  };
  /** `verdict` is runs, asks, denied or fails. */
  async function call(action, args = {}) {
    const [service, tool] = action.split('/');
    clients[service] ??= connect(service);
    const reply = await (await clients[service]).call(tool, args);
    const status = outcomeOf(reply)?.status;
    const verdict = VERDICTS[status] ?? status ?? (reply.error || reply.result.isError ? 'fails' : 'runs');
    const text = reply.result?.content.map((part) => part.text).join('\n') ?? reply.error.message;
    return { verdict, text, approvalId: outcomeOf(reply)?.approvalId };
  }
  return {
    ...site,
    call,
    service: (name) => site.yaml('app/procura.yaml').services[name],
    /** Takes `[verdict, action, args]` for each call, in order. */
    async expectVerdicts(rows) {
      for (const [verdict, action, args] of rows) {
        const result = await call(action, args);
        expect.soft(result.verdict, `${action} ${JSON.stringify(args)}: ${result.text.slice(0, 400)}`).toBe(verdict);
      }
    },
    /** The arguments as a replaying server got them. */
    received: async (action, args) => JSON.parse((await call(action, args)).text),
    async approved(action, args, ...terms) {
      await site.run(['approvals', 'approve', (await call(action, args)).approvalId, ...terms]);
      return call(action, args);
    },
    /** Call it before the first call. */
    addRule: (line) => site.write('app/policy.yaml', `${site.read('app/policy.yaml')}  ${line}\n`),
  };
}
