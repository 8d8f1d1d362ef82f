import { join } from 'node:path';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { check } from '../../src/analysis/check/check.ts';
import { loadConfig } from '../../src/deployment/config/config.ts';
import { TRANSFER } from '../support/guarded.js';
import { project, ROOT } from '../support/project.js';

export const text = { type: 'string' };
export const number = { type: 'number' };
export const list = (items) => ({ type: 'array', items });
export const object = (required, optional = {}) => ({
  type: 'object',
  properties: { ...required, ...optional },
  required: Object.keys(required),
});

/** Tool definitions as a server would list them. */
export const served = (schemas) =>
  new Map(Object.entries(schemas).map(([name, inputSchema]) => [name, { name, inputSchema }]));

/** The tools of the real filesystem server. */
export async function filesystemTools() {
  const server = join(ROOT, 'node_modules/@modelcontextprotocol/server-filesystem/dist/index.js');
  const client = new Client({ name: 'test', version: '1' });
  const args = [server, join(ROOT, 'test/check')];
  await client.connect(new StdioClientTransport({ command: process.execPath, args, stderr: 'ignore' }));
  try {
    return new Map((await client.listTools()).tools.map((tool) => [tool.name, tool]));
  } finally {
    await client.close();
  }
}

export const BANK_SCHEMAS = {
  pay: object(
    { supplier: text, invoice: text, amount: text, currency: text },
    { memo: text, speed: { enum: ['standard', 'instant'] }, count: number, tags: list(text) },
  ),
  pay_batch: object({
    account: text,
    payments: list(
      object({ payee: object({ id: text }), invoice: text, amount: object({ value: number }) }, { memo: text }),
    ),
  }),
  balance: object({ account: text }),
};

/** Runs the check on files in a new folder. Each finding is a line, such as `error policy.yaml:3 rule "a": ...`. */
export function findings({ config, policy = { default: 'allow' }, live = {}, grants = [] }) {
  const written = typeof config === 'string' ? config : { policy: 'policy.yaml', ...config };
  const { path, folder } = project({ 'procura.yaml': written, ...(policy && { 'policy.yaml': policy }) });
  const subject = { config: loadConfig(path('procura.yaml')), live: new Map(Object.entries(live)), grants };
  return check(subject).map(({ severity, place, message }) =>
    `${severity} ${place} ${message}`.replaceAll(`${folder}/`, ''),
  );
}

const facts = { supplier: { url: 'http://127.0.0.1:9000/suppliers', fields: ['status', 'bank.iban'] } };

/** Tools that the library guards, with their schemas declared. */
export const SERVICES = {
  bank: {
    tools: {
      pay: {
        ...TRANSFER,
        secret: ['memo'],
        facts,
        schema: BANK_SCHEMAS.pay,
      },
      pay_batch: {
        verbs: ['transact'],
        each: 'payments',
        resources: ['mcp://bank/suppliers/{payee.id}'],
        money: { amount: 'amount.value', unit: 'minor', currency: { const: 'EUR' } },
        secret: ['memo'],
        facts,
        schema: BANK_SCHEMAS.pay_batch,
      },
      balance: { verbs: ['read'], labels: ['private'], schema: BANK_SCHEMAS.balance },
    },
  },
  files: {
    tools: {
      read: { verbs: ['read'], resources: [{ path: 'path' }], schema: object({ path: text }) },
      move: {
        verbs: ['create', 'delete'],
        resources: [{ path: 'source' }, { path: 'destination' }],
        schema: object({ source: text, destination: text }),
      },
    },
  },
};

/** The findings for rules named r0, r1 and so on, which deny unless they say otherwise. */
export function ruleFindings(
  rules,
  { services = SERVICES, obligations = { notify: 'host' }, hints, fallback = 'deny', ...rest } = {},
) {
  const named = rules.map((rule, index) => ({ name: `r${index}`, effect: 'deny', ...rule }));
  return findings({ config: { services, obligations, hints }, policy: { default: fallback, rules: named }, ...rest });
}
