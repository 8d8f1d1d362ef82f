/** Two agents work through `procura mcp` on two real MCP servers. Every outcome that is printed is also checked. */
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { openStage } from './stage.js';

const INVOICES = 'acme A-1 120.00 EUR\nglobex G-7 80.00 EUR\nacme A-2 2500.00 EUR\n';

const stage = openStage({ 'work/invoices.txt': INVOICES, 'work/.env': 'BANK_KEY=hunter2\n' });

const heading = (text) => console.log(`\n${text}`);
const jsonLines = (text) => text.trim().split('\n').map(JSON.parse);

/** Shows a command as it would be typed, and runs it. */
function operator(...lines) {
  console.log(`  $ procura ${lines.join(' \\\n      ')}`);
  const words = lines.join(' ').match(/"[^"]*"|\S+/g);
  return stage.procura(...words.map((word) => word.replaceAll('"', '')));
}

/** Calls a tool, and shows and checks how the call ended. */
async function call(client, label, name, args, expected) {
  const result = await client.callTool({ name, arguments: args });
  // Procura adds an outcome only to a call that it stopped. The tool's own replies pass through unchanged.
  const outcome = result._meta?.['procura/outcome'] ?? { status: result.isError ? 'failed' : 'done' };
  console.log(`  ${label.padEnd(52)} ${outcome.status}`);
  assert.equal(outcome.status, expected, `"${label}" should be ${expected}: ${JSON.stringify(result.content)}`);
  return { ...outcome, text: result.content[0].text };
}

const read = (client, path, expected) => call(client, `payables reads ${path}`, 'read_text_file', { path }, expected);

const payer = (who, client) => (supplier, invoice, amount, expected) => {
  const payment = { supplier, invoice, amount, currency: 'EUR' };
  return call(client, `${who} pays ${supplier} ${amount} EUR for ${invoice}`, 'pay', payment, expected);
};

async function play() {
  heading('A grant: what one agent may do, for whom, and for how long');
  await operator(
    'grants issue --id payables --actor agent:payables --principal human:controller',
    '--allow read,transact --on "./work/**" --on "mcp://bank/suppliers/*"',
    '--budget "5000 EUR per 7d" --depth 1 --for 8h',
  );
  const [files, bank] = await Promise.all([stage.connect('files', 'payables'), stage.connect('bank', 'payables')]);
  const payables = payer('payables', bank);

  heading('1. An allow');
  const tools = (await files.listTools()).tools.map(({ name }) => name);
  console.log(`  The filesystem server shows only what the grant can use: ${tools.join(', ')}`);
  assert.deepEqual(tools.toSorted(), ['list_directory', 'read_text_file']);
  assert.equal((await read(files, 'invoices.txt', 'done')).text, INVOICES);
  await payables('acme', 'A-1', '120.00', 'done');

  heading('2. A denial, by a rule and by the grant');
  await read(files, '.env', 'denied');
  await call(files, 'payables overwrites invoices.txt', 'write_file', { path: 'invoices.txt', content: '' }, 'denied');
  assert.equal(readFileSync(join(stage.folder, 'work/invoices.txt'), 'utf8'), INVOICES);

  heading("3. A sub-agent, with a part of its parent's authority");
  await operator(
    'grants delegate payables --id clerk --actor agent:clerk',
    '--on mcp://bank/suppliers/globex --budget "100 EUR"',
  );
  const clerk = payer('clerk', await stage.connect('bank', 'clerk'));
  await clerk('globex', 'G-7', '80.00', 'done');
  await clerk('globex', 'G-8', '80.00', 'denied');

  heading('4. An approval, for one exact call');
  const { approvalId } = await payables('acme', 'A-2', '2500.00', 'approval_required');
  await operator(`approvals approve ${approvalId}`);
  await payables('acme', 'A-2', '2500.00', 'done');

  heading('5. A duplicate, even in another letter case');
  await payables('acme', 'a-1', '120.00', 'duplicate');

  heading('6. A revocation, which reaches the sub-agent too');
  await operator('grants revoke payables');
  await read(files, 'invoices.txt', 'denied');
  await clerk('globex', 'G-9', '10.00', 'denied');
}

function showPayments() {
  const payments = jsonLines(readFileSync(join(stage.folder, 'payments.jsonl'), 'utf8'));
  const made = payments.map(
    ({ supplier, invoice, amount, currency }) => `${supplier} ${invoice} ${amount} ${currency}`,
  );
  heading(`The bank made ${made.length} payments: ${made.join(', ')}`);
  assert.deepEqual(made, INVOICES.trim().split('\n'));
}

async function showLog() {
  heading('The decisions in the evidence (procura log)');
  const decisions = jsonLines(await stage.procura('log', '--json')).filter(({ type }) => type === 'decision');
  for (const { chain, tool, effect, reasonCodes } of decisions) {
    console.log(`  ${chain.join(' > ').padEnd(18)} ${tool.padEnd(22)} ${effect.padEnd(18)} ${reasonCodes}`.trimEnd());
  }
  assert.deepEqual(
    decisions.flatMap(({ reasonCodes }) => reasonCodes),
    [
      'POLICY_DENIED',
      'ACTION_NOT_ALLOWED',
      'BUDGET_EXCEEDED',
      'APPROVAL_REQUIRED',
      'DUPLICATE_REQUEST',
      'GRANT_REVOKED',
      'GRANT_REVOKED',
    ],
  );
}

try {
  console.log('Procura stands between an MCP client and two servers: a filesystem and a bank.');
  await play();
  showPayments();
  await showLog();
  console.log(`
To guard your own server (README.md has the details)
  1. npm link
  2. In your project: procura wrap
  3. Restart your MCP client, and answer what it asks for in: procura console`);
} catch (error) {
  console.error(`\nThe demo failed: ${error.message}\n${stage.diagnostics()}`);
  process.exitCode = 1;
} finally {
  await stage.close();
}
