import { spawn } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { onTestFinished, vi } from 'vitest';
import { BIN, project, ROOT, rootGrant } from '../support/project.js';

export const SERVERS = {
  scripted: join(ROOT, 'test/support/servers/scripted.js'),
  modern: join(ROOT, 'test/support/servers/modern.js'),
  filesystem: join(ROOT, 'node_modules/@modelcontextprotocol/server-filesystem/dist/index.js'),
  everything: join(ROOT, 'node_modules/@modelcontextprotocol/server-everything/dist/index.js'),
};

export const serviceOf = (server, fields) => ({ command: process.execPath, args: [SERVERS[server]], ...fields });
export const gateway = (service, grant = 'root') => [BIN, 'mcp', service, '--grant', grant];

/** Retries until `check` stops throwing, and returns its value. */
export const eventually = (check) => vi.waitFor(check, { timeout: 30_000, interval: 20 });

export const linesOf = (file) => (existsSync(file) ? readFileSync(file, 'utf8').split('\n').filter(Boolean) : []);

/** What Procura said about a call, whichever form it came in. Undefined if the server's own reply came. */
export const outcomeOf = (reply) => (reply.error?.data ?? (reply.result ?? reply)._meta)?.['procura/outcome'];
export const statusOf = (reply) =>
  outcomeOf(reply)?.status ?? (reply.error || (reply.result ?? reply).isError ? 'failed' : 'done');

export const PAY = {
  verbs: ['transact'],
  resources: ['mcp://bank/suppliers/{supplier}'],
  money: { amount: 'amount', currency: { const: 'EUR' } },
  once: ['supplier', 'invoice'],
};
export const invoice = (number, fields) => ({ supplier: 's-1', invoice: number, amount: '10.00', ...fields });
export const offered = (name, fields) => ({ name, inputSchema: { type: 'object' }, ...fields });

/** A project whose service `bank` is the scripted server, with the grant `root` issued. */
export async function scriptedBank({ tools, service, config, rules = [], grant, script } = {}) {
  const declared = tools ?? { pay: PAY, echo: { verbs: ['read'] } };
  const site = project({
    'procura.yaml': {
      policy: 'policy.yaml',
      services: { bank: serviceOf('scripted', { tools: declared, ...service }) },
      ...config,
    },
    'policy.yaml': { default: 'allow', rules },
  });
  const rescript = (fields) =>
    site.write(
      'script.json',
      JSON.stringify({ tools: [...Object.keys(declared), 'hidden'].map((name) => offered(name)), ...fields }),
    );
  rescript(script);
  const procura = await site.open();
  await procura.grants.issue(rootGrant(grant));
  const received = (method) =>
    linesOf(site.path('received.jsonl'))
      .map((line) => JSON.parse(line))
      .filter((message) => method === undefined || message.method === method);
  return {
    ...site,
    procura,
    rescript,
    received,
    /** The arguments of each call that reached the server. */
    calls: () => received('tools/call').map(({ params }) => params.arguments),
    connect: (options) => rawClient(site, gateway('bank', options?.grant), options).handshake(options?.capabilities),
  };
}

/** A client without an SDK, which keeps every line that it is sent. */
export function rawClient({ folder }, args, { env } = {}) {
  const child = spawn(process.execPath, args, { cwd: folder, env: { ...process.env, ...env } });
  const exited = new Promise((resolve) => child.on('exit', (code, signal) => resolve(code ?? signal)));
  let count = 0;
  const client = {
    child,
    exited,
    lines: [],
    messages: [],
    stderr: '',
    write: (line) => void child.stdin.write(`${line}\n`),
    send: (fields) => client.write(JSON.stringify({ jsonrpc: '2.0', ...fields })),
    /** The first message that passes the test, once it has come. */
    next: (test) =>
      eventually(() => {
        const message = client.messages.find(test);
        if (!message) throw new Error(`no such message came. Standard error: ${client.stderr}`);
        return message;
      }),
    reply: (id) => client.next((message) => message.id === id && !message.method),
    request(method, params, id = ++count) {
      client.send({ id, method, params });
      return client.reply(id);
    },
    call: (name, args, more) => client.request('tools/call', { name, arguments: args, ...more }),
    async handshake(capabilities = {}) {
      const clientInfo = { name: 'raw', version: '1' };
      await client.request('initialize', { protocolVersion: '2025-11-25', capabilities, clientInfo });
      client.send({ method: 'notifications/initialized' });
      return client;
    },
    close() {
      child.stdin.end();
      return exited;
    },
  };
  child.stdin.on('error', () => {});
  child.stderr.on('data', (chunk) => {
    client.stderr += chunk;
  });
  createInterface({ input: child.stdout }).on('line', (line) => {
    client.lines.push(line);
    // A line that is not JSON fails the run here.
    client.messages.push(JSON.parse(line));
  });
  onTestFinished(() => {
    child.kill();
    return exited;
  });
  return client;
}

const SDKS = {
  '2025-11-25': [
    () => import('@modelcontextprotocol/sdk/client/index.js'),
    () => import('@modelcontextprotocol/sdk/client/stdio.js'),
  ],
  '2026-07-28': [() => import('@modelcontextprotocol/client'), () => import('@modelcontextprotocol/client/stdio')],
};

/** An official client of that generation. `prepare` sets its handlers before it connects. */
export async function sdkClient(version, { folder }, args, { capabilities = {}, prepare } = {}) {
  const [{ Client }, { StdioClientTransport }] = await Promise.all(SDKS[version].map((load) => load()));
  const client = new Client(
    { name: 'test', version: '1' },
    { capabilities, versionNegotiation: { mode: { pin: version } } },
  );
  prepare?.(client);
  onTestFinished(() => client.close());
  await client.connect(new StdioClientTransport({ command: process.execPath, args, cwd: folder, stderr: 'ignore' }));
  return client;
}
