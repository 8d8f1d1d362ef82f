/** A server with the tools, resources and prompts that the scenarios ask for by name. With `stdio`, it runs there. */
import { setTimeout as sleep } from 'node:timers/promises';
import { Server } from '@modelcontextprotocol/sdk/server/index.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import * as types from '@modelcontextprotocol/sdk/types.js';

const BYTES = Buffer.from('bytes').toString('base64');
const IMAGE = { type: 'image', data: BYTES, mimeType: 'image/png' };
const text = (value) => ({ type: 'text', text: value });
const embedded = (uri) => ({ type: 'resource', resource: { uri, mimeType: 'text/plain', text: 'embedded' } });
const titled = (...values) => values.map((value) => ({ const: value, title: value.toUpperCase() }));

const eliciting =
  (properties) =>
  async (args, { sendRequest }) => {
    const params = { message: args.message ?? 'Choose', requestedSchema: { type: 'object', properties } };
    return [
      text(JSON.stringify(await sendRequest({ method: 'elicitation/create', params }, types.ElicitResultSchema))),
    ];
  };

const thrice = (notificationOf) => async (_, extra) => {
  for (const step of [0, 50, 100]) {
    await extra.sendNotification(notificationOf(step, extra._meta));
    await sleep(100);
  }
  return [text('done')];
};

export const TOOLS = {
  test_simple_text: () => [text('simple')],
  test_image_content: () => [IMAGE],
  test_audio_content: () => [{ type: 'audio', data: BYTES, mimeType: 'audio/wav' }],
  test_embedded_resource: () => [embedded('test://embedded-resource')],
  test_multiple_content_types: () => [text('several'), IMAGE, embedded('test://mixed-content-resource')],
  test_error_handling: () => [text('it failed')],
  test_reconnection: () => [text('connected')],
  json_schema_2020_12_tool: () => [text('valid')],
  test_tool_with_logging: thrice((step) => ({
    method: 'notifications/message',
    params: { level: 'info', data: `at ${step}` },
  })),
  test_tool_with_progress: thrice((progress, { progressToken }) => ({
    method: 'notifications/progress',
    params: { progressToken, progress, total: 100 },
  })),
  async test_sampling({ prompt }, { sendRequest }) {
    const params = { messages: [{ role: 'user', content: text(prompt) }], maxTokens: 100 };
    return [(await sendRequest({ method: 'sampling/createMessage', params }, types.CreateMessageResultSchema)).content];
  },
  test_elicitation: eliciting({ username: { type: 'string' }, email: { type: 'string' } }),
  test_elicitation_sep1034_defaults: eliciting({
    name: { type: 'string', default: 'John Doe' },
    age: { type: 'integer', default: 30 },
    score: { type: 'number', default: 95.5 },
    status: { type: 'string', enum: ['active', 'inactive', 'pending'], default: 'active' },
    verified: { type: 'boolean', default: true },
  }),
  test_elicitation_sep1330_enums: eliciting({
    untitledSingle: { type: 'string', enum: ['option1', 'option2'] },
    titledSingle: { type: 'string', oneOf: titled('value1', 'value2') },
    legacyEnum: { type: 'string', enum: ['opt1', 'opt2'], enumNames: ['One', 'Two'] },
    untitledMulti: { type: 'array', items: { type: 'string', enum: ['option1', 'option2'] } },
    titledMulti: { type: 'array', items: { anyOf: titled('value1', 'value2') } },
  }),
};

const RICH_SCHEMA = {
  $schema: 'https://json-schema.org/draft/2020-12/schema',
  type: 'object',
  $defs: { address: { type: 'object', properties: { city: { type: 'string' } } } },
  properties: { address: { $ref: '#/$defs/address' } },
  additionalProperties: false,
};

const PROMPTS = {
  test_simple_prompt: () => [text('simple')],
  test_prompt_with_arguments: ({ arg1, arg2 }) => [text(`${arg1} and ${arg2}`)],
  test_prompt_with_embedded_resource: ({ resourceUri }) => [embedded(resourceUri)],
  test_prompt_with_image: () => [IMAGE],
};

export function build() {
  const capabilities = { tools: {}, prompts: {}, resources: { subscribe: true }, logging: {}, completions: {} };
  const server = new Server({ name: 'fixture', version: '1' }, { capabilities });
  const on = (schema, handle) => server.setRequestHandler(schema, ({ params }, extra) => handle(params, extra));
  const described = (name) => ({ name, description: name });
  const schemaOf = (name) => (name.startsWith('json') ? RICH_SCHEMA : { type: 'object' });
  on(types.ListToolsRequestSchema, () => ({
    tools: Object.keys(TOOLS).map((name) => ({ ...described(name), inputSchema: schemaOf(name) })),
  }));
  on(types.CallToolRequestSchema, async ({ name, arguments: args = {} }, extra) => ({
    content: await TOOLS[name](args, extra),
    isError: name === 'test_error_handling',
  }));
  on(types.ListPromptsRequestSchema, () => ({ prompts: Object.keys(PROMPTS).map(described) }));
  on(types.GetPromptRequestSchema, ({ name, arguments: args }) => ({
    messages: PROMPTS[name](args).map((content) => ({ role: 'user', content })),
  }));
  on(types.ListResourcesRequestSchema, () => ({ resources: [{ ...described('text'), uri: 'test://static-text' }] }));
  on(types.ReadResourceRequestSchema, ({ uri }) => ({
    contents: [
      uri.endsWith('binary') ? { uri, mimeType: 'image/png', blob: BYTES } : { uri, mimeType: 'text/plain', text: uri },
    ],
  }));
  on(types.SubscribeRequestSchema, () => ({}));
  on(types.UnsubscribeRequestSchema, () => ({}));
  on(types.CompleteRequestSchema, () => ({ completion: { values: [] } }));
  return server;
}

if (process.argv[2] === 'stdio') await build().connect(new StdioServerTransport());
