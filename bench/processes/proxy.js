/** The least that an HTTP gateway could do: it passes each request on unread, and the answer back. */
import Fastify from 'fastify';
import { Pool } from 'undici';
import './cpu-probe.js';

const api = new Pool(process.argv[2]);
const app = Fastify();
app.addContentTypeParser('application/json', { parseAs: 'buffer' }, (_, body, done) => done(null, body));
app.post('/api/bank/*', async ({ params, headers, body }, reply) => {
  const passed = { 'content-type': headers['content-type'], 'idempotency-key': headers['idempotency-key'] };
  const answer = await api.request({ method: 'POST', path: `/${params['*']}`, headers: passed, body });
  return reply.code(answer.statusCode).send(await answer.body.text());
});

process.send(await app.listen({ port: 0, host: '127.0.0.1' }));
process.on('disconnect', () => process.exit());
