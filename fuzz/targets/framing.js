/** MCP messages: where one ends, and what it says. */
import assert from 'node:assert/strict';
import { EventEmitter } from 'node:events';
import fc from 'fast-check';
import { readLines } from '../../dist/gateways/mcp/framing.js';
import { readIncoming } from '../../dist/gateways/mcp/incoming.js';
import { addressed, readMessage } from '../../dist/gateways/mcp/jsonrpc.js';
import { readResponse } from '../../dist/gateways/mcp/upstream/response.js';
import { parseJson, stringify } from '../../dist/util/json.js';
import { grafted, mutated, pick, soup } from '../inputs.js';

const CALL = { jsonrpc: '2.0', id: 7, method: 'tools/call', params: { name: 'pay', arguments: { id: 'é😀' } } };
const REPLY = { result: { id: 1, content: [{ text: '"id":2' }] }, jsonrpc: '2.0', id: 'a' };
const TOKENS = ['{', '}', '[', ']', ',', ':', '"id":3,', '"\\u0069d":4,', '"Name":1,', '1e999', '"a":[', '\r\n'];

const message = mutated(fc.oneof(grafted(CALL), grafted(REPLY)).map(JSON.stringify), TOKENS);
const cuts = fc.array(pick(1, 1, 2, 3, 7, 64, 2047, 5000), { minLength: 1, maxLength: 6 });

function chunksOf(bytes, sizes) {
  const chunks = [];
  for (let at = 0; at < bytes.length; at += chunks.at(-1).length)
    chunks.push(bytes.subarray(at, at + sizes[chunks.length % sizes.length]));
  return chunks;
}

export function lines() {
  const maxBytes = 4096;
  const read = (chunks) => {
    const [stream, found] = [new EventEmitter(), []];
    readLines(stream, maxBytes, (line) => found.push(line instanceof Buffer ? line.toString('latin1') : line));
    for (const chunk of chunks) stream.emit('data', chunk);
    stream.emit('end');
    return found;
  };
  const nearLimit = pick(-1, 0, 1).map((more) => JSON.stringify(CALL).padEnd(maxBytes - 3 + more));
  return {
    inputs: fc.tuple(fc.array(fc.oneof(message, nearLimit), { maxLength: 4 }), pick('\n', '\r\n', '\n\n'), cuts),
    check([texts, ending, sizes]) {
      const bytes = Buffer.from(texts.join(ending));
      const found = read(chunksOf(bytes, sizes));
      assert.deepEqual(found, read([bytes]));
      const expected = bytes.toString('latin1').split('\n').filter(Boolean);
      assert.deepEqual(
        found.map((line) => typeof line === 'string' && line),
        expected.map((line) => line.length <= maxBytes && line),
      );
      return found.some((line) => typeof line === 'string');
    },
  };
}

/** The event stream format of the HTML standard, read from the whole text. */
function messagesIn(text) {
  const found = [];
  let [data, type] = [[], ''];
  for (const line of text.split(/\r\n|\r|\n/).slice(0, -1)) {
    const [, field, value = ''] = /^([^:]*)(?:: ?(.*))?$/s.exec(line);
    if (field === 'data') data.push(value);
    if (field === 'event') type = value;
    if (line !== '') continue;
    if (['', 'message'].includes(type)) found.push(readMessage(data.join('\n'))?.text);
    [data, type] = [[], ''];
  }
  return found.filter(Boolean);
}

export function events() {
  const data = `data: ${JSON.stringify(REPLY)}`;
  const fields = [data, data, 'data:{"jsonrpc":', 'data:"2.0","id":"é"}', '', '', '', ': ping', 'data', 'id: 1'];
  const stream = pick('\n', '\r\n', '\r').chain((ending) =>
    soup([...fields, 'event: message', 'event: other', 'event:', 'retry: 5'], 10, ending).map(
      (text) => `${text}${ending}${ending}`,
    ),
  );
  return {
    inputs: fc.tuple(mutated(stream, ['data:', ':', '\r\n']), cuts),
    async check([text, sizes]) {
      const bytes = Buffer.from(text);
      const found = [];
      const headers = { 'content-type': 'text/event-stream' };
      const response = { statusCode: 200, headers, body: chunksOf(bytes, sizes) };
      assert.equal(await readResponse(response, ({ text }) => text && found.push(text)), 'ended');
      assert.deepEqual(found, messagesIn(new TextDecoder().decode(bytes)));
      return found.length > 0;
    },
  };
}

export const messages = () => ({
  inputs: message,
  check(text) {
    const bytes = Buffer.from(text);
    const incoming = readIncoming(bytes, { limits: { nesting: 64, requestBytes: 65_536 } });
    if (incoming?.kind === 'malformed') assert.ok(JSON.parse(incoming.answer).error);
    if (incoming?.kind === 'request' && !incoming.fault) {
      const { method, params } = JSON.parse(new TextDecoder().decode(bytes));
      assert.equal(incoming.request.method, method);
      assert.equal(JSON.stringify(JSON.parse(stringify(incoming.request.params))), JSON.stringify(params ?? null));
    }
    const reply = readMessage(bytes.toString());
    if (!reply) return false;
    assert.doesNotMatch(reply.text, /[\r\n]/);
    if (['string', 'number'].includes(typeof reply.value.id)) {
      const passedOn = parseJson(addressed(reply, 'mine'), Infinity);
      assert.equal(stringify(passedOn), stringify({ ...reply.value, id: 'mine' }));
    }
    return true;
  },
});
