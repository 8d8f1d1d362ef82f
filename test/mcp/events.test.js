import { expect, test } from 'vitest';
import { readResponse } from '../../src/gateways/mcp/upstream/response.ts';

test.each(['\n', '\r\n', '\r'])('an event is read as soon as it ends, with lines ended by %j', async (ending) => {
  const ids = [];
  async function* body() {
    for (const id of [1, 2]) {
      for (const character of `data: {"jsonrpc":"2.0",${ending}data: "id":${id}}${ending}${ending}`)
        yield Buffer.from(character);
      ids.push('waiting');
    }
  }
  const response = { statusCode: 200, headers: { 'content-type': 'text/event-stream' }, body: body() };
  await readResponse(response, ({ value }) => ids.push(value.id));
  expect(ids).toEqual([1, 'waiting', 2, 'waiting']);
});
