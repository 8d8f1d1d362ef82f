/** `node balancer.mjs PORT REPLICA_PORT...` is round robin. It tries the next replica only if it could not connect. */
import { createServer, request as send } from 'node:http';
import { buffer } from 'node:stream/consumers';

const [port, ...replicas] = process.argv.slice(2);
let turn = 0;

createServer(async (request, response) => {
  const [{ method, headers, url: path }, body] = [request, await buffer(request)];
  const attempt = (left) => {
    const to = { host: '127.0.0.1', port: replicas[turn++ % replicas.length], method, path, headers, agent: false };
    const sent = send(to, (answer) => {
      response.writeHead(answer.statusCode, answer.headers).flushHeaders();
      answer.on('error', () => response.destroy()).pipe(response);
    });
    sent.on('error', ({ code }) => (code === 'ECONNREFUSED' && left > 0 ? attempt(left - 1) : response.destroy()));
    response.on('close', () => sent.destroy());
    sent.end(body);
  };
  attempt(replicas.length);
}).listen(port, '127.0.0.1');
