import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { deployInUse, GRANT } from './deployment.js';
import { looping } from './measure.js';
import { supplierService } from './suppliers.js';
import { expectAnswer, expectStatus, payments } from './workload.js';

const script = (path) => fileURLToPath(new URL(path, import.meta.url));

/** Node's arguments for each way to reach the bank. */
export const DIRECT = [script('../processes/bank.js')];
export const RELAYED = [script('../processes/relay.js'), process.execPath, ...DIRECT];

/** The gateway takes the schema from the server. It has no host to lend it a function, so its facts come over HTTP. */
export async function gateway(scope, { ruleCount, format, ...service } = {}) {
  const { url } = await supplierService(scope);
  const { configFile, procura } = await deployInUse(scope, {
    ruleCount,
    format,
    service: { command: process.execPath, args: DIRECT, ...service },
    pay: { schema: undefined, facts: { supplier: { url, max_age: '1h' } } },
  });
  await procura.close();
  const secrets = Array.from({ length: 20 }, (_, index) => `API_KEY_${index}=${randomUUID()}\n`);
  writeFileSync(join(dirname(configFile), '.env'), secrets.join(''));
  return [script('../../dist/cli/main.js'), 'mcp', 'bank', '--grant', GRANT, '--config', configFile];
}

/** Resolves with an MCP client once it has the tool list. */
export async function connect(scope, args) {
  const client = new Client({ name: 'bench', version: '1.0.0' });
  scope.defer(() => client.close());
  await client.connect(new StdioClientTransport({ command: process.execPath, args }));
  const { tools } = await client.listTools();
  if (tools[0]?.name !== 'pay') throw new Error('the tool is not listed');
  return client;
}

/** A contender that pays through an MCP client, and checks each answer. */
export function calling(name, client, mix, callers) {
  const next = payments(mix);
  const call = async () => {
    const payment = next();
    const _meta = { 'procura/nonce': randomUUID() };
    const result = await client.callTool({ name: 'pay', arguments: payment.args, _meta });
    expectStatus(result.isError ? result._meta?.['procura/outcome']?.status : 'done', payment);
    if (!result.isError) expectAnswer(name, result.content[0].text, payment.args.invoice);
  };
  return looping(name, call, callers);
}
