import { once } from 'node:events';
import { createServer, request as send } from 'node:http';
import { onTestFinished } from 'vitest';

/** Round robin over `targets`, request by request. As nginx does, it tries the next only if it could not connect. */
export async function balancer() {
  const targets = [];
  let turn = 0;
  const server = createServer(async (request, response) => {
    const body = Buffer.concat(await request.toArray().catch(() => []));
    const attempt = (left) => {
      const { method, headers, url } = request;
      const sent = send(targets[turn++ % targets.length] + url, { method, headers, agent: false }, (answer) => {
        response.writeHead(answer.statusCode, answer.headers).flushHeaders();
        answer.on('error', () => response.destroy()).pipe(response);
      });
      sent.on('error', ({ code }) => {
        if (code === 'ECONNREFUSED' && left > 0) attempt(left - 1);
        else if (response.headersSent) response.destroy();
        else response.writeHead(502).end();
      });
      response.on('close', () => sent.destroy());
      sent.end(body);
    };
    attempt(targets.length);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => new Promise((resolve) => server.close(resolve).closeAllConnections()));
  return { url: `http://127.0.0.1:${server.address().port}`, targets };
}
