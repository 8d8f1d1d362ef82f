import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

/**
 * What the stand-ins for payment providers share: a server on loopback that replays its answer to an idempotency key.
 * `answer(request)` gives `[status, body]`. Set `lose` to 'request' or 'reply', and the next POST's connection breaks.
 * `beforeReply` runs between the next POST's effect and its reply.
 */
export async function provider(answer) {
  const stand = { requests: [], lose: undefined, beforeReply: undefined, webhookUrl: undefined };
  const answered = new Map();
  const server = createServer(async (incoming, response) => {
    const { method, headers } = incoming;
    const { pathname: path, searchParams: query } = new URL(incoming.url, 'http://stand-in');
    const request = { method, path, query, headers, body: await text(incoming) };
    const { lose, beforeReply } = method === 'POST' ? stand : {};
    if (method === 'POST') Object.assign(stand, { lose: undefined, beforeReply: undefined });
    if (lose === 'request') return response.destroy();
    stand.requests.push(request);
    const key = method === 'POST' && headers['idempotency-key'];
    const [status, body] = answered.get(key) ?? structuredClone(answer(request));
    if (key) answered.set(key, [status, body]);
    await beforeReply?.();
    if (lose === 'reply') return response.destroy();
    return response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return Object.assign(stand, {
    url: `http://127.0.0.1:${server.address().port}`,
    async post(body, headers, url = stand.webhookUrl) {
      const sent = { method: 'POST', body, headers: { 'content-type': 'application/json', ...headers } };
      const response = await fetch(url, sent);
      return { status: response.status, text: await response.text() };
    },
  });
}
