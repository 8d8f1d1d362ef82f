/** A model on loopback that follows a script, in the protocols of Anthropic, OpenAI's Responses and Gemini. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';

const events = (list) => list.map((each) => `event: ${each.type}\ndata: ${JSON.stringify(each)}\n\n`).join('');

let calls = 0;

const anthropic = {
  path: /\/messages(\?|$)/,
  prompt: ({ messages }) => messages.filter(({ role }) => role === 'user'),
  results: ({ messages }) =>
    messages
      .flatMap(({ content }) => content)
      .flatMap((part) => (part.type === 'tool_result' ? [part.content ?? ''] : [])),
  answer(step) {
    const usage = { input_tokens: 1, output_tokens: 1 };
    const [block, delta] = step
      ? [
          { type: 'tool_use', id: `toolu_${++calls}`, name: step.name, input: {} },
          { type: 'input_json_delta', partial_json: JSON.stringify(step.input) },
        ]
      : [
          { type: 'text', text: '' },
          { type: 'text_delta', text: 'Done.' },
        ];
    const message = { id: `msg_${++calls}`, type: 'message', role: 'assistant', model: 'scripted', content: [], usage };
    return events([
      { type: 'message_start', message },
      { type: 'content_block_start', index: 0, content_block: block },
      { type: 'content_block_delta', index: 0, delta },
      { type: 'content_block_stop', index: 0 },
      { type: 'message_delta', delta: { stop_reason: step ? 'tool_use' : 'end_turn' }, usage },
      { type: 'message_stop' },
    ]);
  },
};

const responses = {
  path: /\/responses$/,
  prompt: ({ input }) => input.filter(({ role, type }) => role === 'user' || type === 'agent_message'),
  results: ({ input }) => input.flatMap(({ type, output }) => (type?.endsWith('call_output') ? [output] : [])),
  answer(step) {
    const id = `call_${++calls}`;
    const { name, namespace, input } = step ?? {};
    const call =
      typeof input === 'string'
        ? { type: 'custom_tool_call', input }
        : { type: 'function_call', arguments: JSON.stringify(input) };
    const item = step
      ? { ...call, call_id: id, name, namespace }
      : { type: 'message', role: 'assistant', id, content: [{ type: 'output_text', text: 'Done.' }] };
    return events([
      { type: 'response.created', response: { id } },
      { type: 'response.output_item.done', item },
      { type: 'response.completed', response: { id } },
    ]);
  },
};

const gemini = {
  path: /:streamGenerateContent/,
  prompt: ({ contents }) => contents.filter(({ role }) => role === 'user'),
  results: ({ contents }) =>
    contents.flatMap(({ parts }) => parts).flatMap((part) => part.functionResponse?.response ?? []),
  answer(step) {
    const part = step ? { functionCall: { name: step.name, args: step.input } } : { text: 'Done.' };
    const candidate = { content: { role: 'model', parts: [part] }, finishReason: 'STOP' };
    return `data: ${JSON.stringify({ candidates: [candidate] })}\n\n`;
  },
};

/**
 * `scripts` has a list of tool calls for each word that a task may hold. A step may be a function of the results so far.
 * `results` has what the client told the model of each call, under the same word.
 */
export async function scriptedModel(scripts) {
  const [requests, results] = [[], {}];
  const server = createServer(async (request, response) => {
    const body = await text(request);
    requests.push(body);
    const protocol = [anthropic, responses, gemini].find(({ path }) => path.test(request.url));
    if (!protocol) return response.writeHead(404).end();
    const sent = JSON.parse(body);
    const prompt = JSON.stringify(protocol.prompt(sent));
    // A client also asks for titles and summaries, and offers no tools then.
    const task =
      (sent.tools?.length > 0 || body.includes('"additional_tools"')) &&
      Object.keys(scripts).findLast((word) => prompt.includes(word));
    const seen = protocol.results(sent).map((each) => (typeof each === 'string' ? each : JSON.stringify(each)));
    if (task) results[task] = seen;
    const step = task ? scripts[task][seen.length] : undefined;
    const answer = protocol.answer(typeof step === 'function' ? await step(seen) : step);
    response.writeHead(200, { 'content-type': 'text/event-stream' }).end(answer);
  });
  // The sandbox forwards only 127.0.0.1, so a client must reach this through the proxy, as it would its real API.
  await once(server.listen(0, '127.0.0.2'), 'listening');
  const close = () => server.close().closeAllConnections();
  return { url: `http://127.0.0.2:${server.address().port}`, requests, results, close };
}
