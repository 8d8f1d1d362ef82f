/**
 * An MCP server without an SDK. It appends every line that it receives to received.jsonl, follows
 * script.json, and does with a call what its argument `mode` says. Both files are in its working folder.
 */
import { spawn } from 'node:child_process';
import { appendFileSync, readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';

const script = () => JSON.parse(readFileSync('script.json', 'utf8'));
const write = (line) => process.stdout.write(`${line}\n`);
const send = (fields) => write(JSON.stringify({ jsonrpc: '2.0', ...fields }));
const text = (value) => ({ content: [{ type: 'text', text: value }] });

const { banner, stubborn } = script();
appendFileSync('pids', `${process.pid}\n`);
if (banner) write(banner);
if (stubborn) {
  const idle = 'process.on("SIGTERM", () => {}); setTimeout(() => {}, 120000)';
  appendFileSync('pids', `${spawn(process.execPath, ['-e', idle], { stdio: 'ignore' }).pid}\n`);
  process.on('SIGTERM', () => {});
}

/** Messages that wait for the next ping. */
const parked = [];
const asked = new Map();
let asks = 0;

const MODES = {
  plain: (id) => send({ id, result: text('ok') }),
  die: () => process.exit(3),
  hang: () => {},
  park: (id) => parked.push(() => send({ id, result: text('late') })),
  later(id, { arguments: { lines } }) {
    parked.push(() => lines.forEach(write));
    MODES.plain(id);
  },
  // In hex, which no mask hides.
  env: (id) => send({ id, result: text(Buffer.from(JSON.stringify(process.env)).toString('hex')) }),
  error: (id, { arguments: { code, message, data } }) => send({ id, error: { code, message, data } }),
  /** Writes the given lines, and then the given result, byte for byte. */
  raw(id, { arguments: { lines = [], result = '{"content":[]}' } }) {
    for (const line of lines) write(line);
    write(`{"jsonrpc":"2.0","id":${JSON.stringify(id)},"result":${result}}`);
  },
  progress(id, { arguments: { steps, everyMs }, _meta }) {
    let progress = 0;
    const timer = setInterval(() => {
      send({ method: 'notifications/progress', params: { progressToken: _meta.progressToken, progress: ++progress } });
      if (progress < steps) return;
      clearInterval(timer);
      send({ id, result: text('finished') });
    }, everyMs);
  },
  /** Sends the client a request, and returns the reply as its result. */
  ask(id, { arguments: { method, params } }) {
    asked.set(asks, (reply) => send({ id, result: { content: [], structuredContent: reply } }));
    send({ id: asks++, method, params });
  },
  /** Asks for another round, and then hangs. */
  round: (id, { requestState }) =>
    requestState || send({ id, result: { resultType: 'input_required', requestState: 's' } }),
  task: (id, { arguments: { taskId } }) => send({ id, result: { task: { taskId, status: 'working' } } }),
};

function resultOf(method, params) {
  const { tools, pages, results = {} } = script();
  if (method === 'tools/list' && pages) return pages[params.cursor ?? 'first'];
  if (method === 'initialize') {
    const serverInfo = { name: 'scripted', version: '1' };
    return { protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo, ...results[method] };
  }
  if (method === 'tools/list') {
    const at = Number(params.cursor ?? 0);
    const nextCursor = at + 2 < tools.length ? String(at + 2) : undefined;
    return { tools: tools.slice(at, at + 2), nextCursor, ...results[method] };
  }
  if (method === 'tasks/get') return { taskId: params.taskId, status: params.taskId };
  return results[method] ?? {};
}

createInterface({ input: process.stdin }).on('line', (line) => {
  appendFileSync('received.jsonl', `${line}\n`);
  const { id, method, params = {}, ...reply } = JSON.parse(line);
  if (method === undefined) return asked.get(id)?.(reply);
  if (id === undefined || script().ignores === method) return;
  if (method === 'tools/call') return (MODES[params.arguments?.mode] ?? MODES.plain)(id, params);
  if (method === 'subscriptions/listen') {
    const _meta = { 'io.modelcontextprotocol/subscriptionId': id };
    parked.push(() => send({ method: 'notifications/cancelled', params: { requestId: id } }));
    return send({ method: 'notifications/subscriptions/acknowledged', params: { _meta, ...params.notifications } });
  }
  if (method === 'ping') for (const release of parked.splice(0)) release();
  send({ id, result: resultOf(method, params) });
});
