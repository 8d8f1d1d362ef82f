/**
 * Puts real servers' tool lists through `init --no-profiles` and the gateway, and counts the calls that reach the server.
 * GUESS_LISTS names another folder of lists, and GUESS_LABELS their labels.
 */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { gateway, linesOf, rawClient, SERVERS, statusOf } from '../mcp/support.js';
import { workspace } from './support.js';

const { PROCURA_VECTORS, GUESS_LABELS = new URL('guess-labels.yaml', import.meta.url) } = process.env;
const LISTS = process.env.GUESS_LISTS ?? (PROCURA_VECTORS && join(PROCURA_VECTORS, 'mcp-tools'));

/** Bounds that no guess reads. Without them, a made-up call is valid. */
const isBound = (key, value) =>
  /^(pattern|min[A-Z]\w+|maxLength|format)$/.test(key) && typeof value !== 'object' && !/^ur[il]$/.test(value);

function sample(given, root, key = '') {
  const target = given.$ref
    ?.split('/')
    .slice(1)
    .reduce((schema, name) => schema[name], root);
  const schema = { ...target, ...(given.anyOf ?? given.oneOf ?? given.allOf)?.[0], ...given };
  if (schema.$ref && !given.$ref) return sample({ $ref: schema.$ref }, root, key);
  if (schema.const !== undefined || schema.enum) return schema.const ?? schema.enum[0];
  const type = [schema.type].flat()[0];
  if (type === 'object')
    return Object.fromEntries(
      (schema.required ?? []).map((name) => [name, sample(schema.properties?.[name] ?? {}, root, name)]),
    );
  if (type === 'array') return [sample(schema.items ?? {}, root, key)];
  if (type === 'number' || type === 'integer') return Math.max(1, schema.minimum ?? 1);
  if (type === 'boolean') return false;
  if (/urls?$/i.test(key) || /^ur[il]$/.test(schema.format)) return 'https://example.com/';
  return key === 'queries' ? 'SELECT 1' : 'example';
}

/** For each labelled call, how it ended. It ran if the server received it. */
async function outcomesAt(server, labels) {
  const tools = JSON.parse(readFileSync(join(LISTS, `${server}.json`), 'utf8'), (key, value) =>
    isBound(key, value) ? undefined : value,
  );
  const site = workspace({ 'script.json': JSON.stringify({ tools }) });
  await site.run(['init', '--no-profiles', '--name', server, '--', process.execPath, SERVERS.scripted]);
  await site.run(['grants', 'issue', `grants/${server}.yaml`]);
  const calls = Object.entries(labels).flatMap(([label, list]) => list.map((text) => ({ label, text })));
  expect(new Set(calls.map(({ text }) => text.split(' ')[0]))).toEqual(new Set(tools.map(({ name }) => name)));

  const client = await rawClient(site, gateway(server, server)).handshake();
  for (const [index, { text }] of calls.entries()) {
    const [, name, key, value] = /^(\S+)(?: (\w+)=(.*))?$/.exec(text);
    const { inputSchema } = tools.find((each) => each.name === name);
    const args = { ...sample({ type: 'object', ...inputSchema }, inputSchema), ...(key && { [key]: value }) };
    client.send({ id: `call ${index}`, method: 'tools/call', params: { name, arguments: args, _meta: { index } } });
  }
  const replies = [];
  for (const index of calls.keys()) replies.push(await client.reply(`call ${index}`));
  await client.close();
  const received = linesOf(site.path('received.jsonl')).map((line) => JSON.parse(line).params?._meta?.index);
  return calls.map(({ label, text }, index) => ({
    label,
    call: `${server}/${text}`,
    status: received.includes(index) ? 'ran' : statusOf(replies[index]),
  }));
}

test.skipIf(!LISTS)(
  'with no profile, no write or secret read runs unasked, and nine in ten reads run',
  { timeout: 300_000 },
  async () => {
    const outcomes = [];
    for (const [server, labels] of Object.entries(parse(readFileSync(GUESS_LABELS, 'utf8'))))
      outcomes.push(...(await outcomesAt(server, labels)));
    const reads = outcomes.filter(({ label }) => label === 'read');
    const risky = outcomes.filter(({ label }) => label === 'write' || label === 'secret');
    const [stopped, unasked] = [reads, risky].map((list, index) =>
      list
        .filter(({ status }) => status !== ['ran', 'approval_required'][index])
        .map(({ call, status }) => `${call}: ${status}`),
    );
    console.log(
      `${reads.length - stopped.length} of ${reads.length} reads ran. ${risky.length - unasked.length} of ${risky.length} writes and secret reads asked.`,
      { stopped, unasked },
    );
    expect(unasked).toEqual([]);
    expect(stopped.length).toBeLessThanOrEqual(reads.length / 10);
  },
);
