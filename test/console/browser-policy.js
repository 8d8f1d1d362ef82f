/** The policy's pages: its rules, its shadow, and "What if?". */
import { expect, onTestFinished, vi } from 'vitest';
import { gateway, rawClient, SERVERS, statusOf } from '../mcp/support.js';
import { above, allowing, OPERATOR, signedBank } from '../release/support.js';
import { tool, workspace } from '../setup/support.js';
import { codingCalls } from '../support/coding-calls.js';
import { captureStderr } from '../support/guarded.js';
import { project, records, rootGrant } from '../support/project.js';
import { dialog, faultsOf, financeSite, PHONE, press, sees, siteOf, submit, test } from './browser-site.js';

const DARK_PHONE = { ...PHONE, colorScheme: 'dark' };

const field = (page, label) => page.getByLabel(label, { exact: true });
const follow = (within, name) => within.getByRole('link', { name, exact: true }).first().click();
const result = (page) => page.getByRole('region', { name: 'Result' });
const card = (within, title) =>
  within.locator('.card').filter({ has: within.page().getByRole('heading', { name: title }) });

/** Tries the call by keyboard, and gives the headline and each version's verdict. */
async function tried(page, fields = {}) {
  for (const [label, value] of Object.entries(fields))
    await field(page, label).fill(typeof value === 'string' ? value : JSON.stringify(value));
  const answered = page.waitForResponse((response) => response.request().method() === 'POST');
  await page.getByRole('button', { name: 'Try it' }).press('Enter');
  await answered;
  return verdicts(page);
}

async function verdicts(page) {
  const headline = await result(page).getByRole('heading').first().textContent();
  return [headline, ...(await result(page).locator('.card-head > .badge').allTextContents())];
}

async function change(page, label, edit) {
  await field(page, label).fill(JSON.stringify(edit(JSON.parse(await field(page, label).inputValue()))));
}

test('a call is tried, and a recorded one replayed, under each version, and nothing comes of it', async () => {
  const { logIn, url, procura, decisions, ran } = await financeSite({ bundles: true });
  const page = await logIn('human:auditor', 'policy', { roles: ['auditor'] });
  const before = await records(procura);
  const payment = { supplier: 'freight', invoice: 'NEW-1', amount: '6000.00', currency: 'EUR' };

  await follow(page, 'What if?');
  await field(page, 'Tool').selectOption('bank/pay');
  await field(page, 'Compare with version').selectOption('1');
  const call = { 'Grant or agent': 'agent:invoices-eu', Arguments: payment, Facts: { supplier: { status: 'active' } } };
  expect(await tried(page, call)).toEqual(['The versions differ', 'Needs approval', 'Allowed', 'Allowed']);
  for (const text of ['large-payments', 'money.amount is 6000', 'policy.yaml:'])
    await sees(card(result(page), 'Version 2 in force'), text);
  expect(await faultsOf(page)).toEqual([]);
  const denied = ['Denied, under each version tried', 'Denied', 'Denied', 'Denied'];
  expect(await tried(page, { Arguments: { ...payment, invoice: 'INV-2002', amount: '1' } })).toEqual(denied);
  await sees(result(page), 'its business key was used');
  await field(page, 'Arguments').fill('{"amount": ');
  await sees(page, 'as it was before you changed it');
  await press(page, 'Try it');
  await sees(page.getByRole('alert'), 'Arguments cannot be read');

  await page.goto(url(`policy/try?decision=${decisions.denied}`));
  expect(await verdicts(page)).toEqual(denied.slice(0, 3));
  await sees(page, 'worked out from the rest of the record: amount, currency');
  await change(page, 'Arguments', (args) => ({ ...args, amount: '7000' }));
  const active = { Facts: { supplier: { status: 'active' } } };
  expect(await tried(page, active)).toEqual(['The versions differ', 'Needs approval', 'Allowed']);

  // The budget refused this one, and a replay says that it leaves budgets out.
  await page.goto(url(`policy/try?decision=${decisions.overBudget}`));
  await sees(result(page), 'It leaves out budgets');
  await page.getByRole('checkbox', { name: 'As a new call' }).check();
  expect(await tried(page)).toEqual(denied.slice(0, 3));
  await page.goto(url(`policy/try?decision=${decisions.invalid}`));
  await sees(page, 'It cannot be replayed');
  expect((await tried(page))[0]).toBe('More is needed for a verdict');

  expect([await records(procura), ran]).toEqual([before, []]);
  const stranger = await logIn('human:controller', `policy/try?decision=${decisions.denied}`, { roles: [] });
  await sees(stranger, 'This cannot be shown');
});

test('every rule of a policy file can be found, as can its earlier texts, and no replay guesses', async () => {
  captureStderr();
  const tools = {
    pay: {
      verbs: ['transact'],
      resources: ['mcp://bank/suppliers/{supplier}'],
      money: { amount: 'amount', currency: 'currency' },
    },
    balance: { verbs: ['read'] },
  };
  const weekly = { name: 'weekly', tools: 'bank/pay', when: 'sum("7d", "supplier") > 1000', effect: 'deny' };
  const files = project({
    'procura.yaml': { policy: 'policy.yaml', services: { bank: { tools } } },
    'policy.yaml': allowing(weekly),
  });
  const procura = await files.open();
  await procura.grants.issue(rootGrant());
  const pay = (amount) =>
    procura.guard('bank/pay', () => {})({ supplier: 's-1', amount, currency: 'EUR', country: 'KP' }, { grant: 'root' });
  const [, { decisionId }] = [await pay('600'), await pay('300')];
  const many = Array.from({ length: 600 }, (_, at) => ({
    name: `limit-${at}`,
    tools: ['bank/balance'],
    when: `purpose == "p${at}"`,
    effect: 'approval_required',
  }));
  const embargo = {
    name: 'embargo',
    tools: 'bank/pay',
    when: 'has(args.country) && args.country == "KP"',
    effect: 'deny',
  };
  files.write('policy.yaml', allowing(...many, embargo, { name: 'typo', tools: 'bank/pya', effect: 'deny' }));

  const { logIn, url } = await siteOf(files);
  const page = await logIn('human:operator', 'policy', { profile: DARK_PHONE });
  const names = () => page.locator('.rule strong').allTextContents();
  await sees(page, '602 rules');
  await sees(page, 'bank/pya, which is not declared');
  expect(await faultsOf(page)).toEqual([]);
  await follow(page, 'Last');
  await expect.poll(names).toEqual(['embargo', 'typo']);
  await field(page, 'Search rules').fill('P599');
  await expect.poll(names).toEqual(['limit-599']);
  await field(page, 'Search rules').fill('');
  await field(page, 'Effect').selectOption('Denies');
  await field(page, 'Tool').selectOption('bank/pay');
  await expect.poll(names).toEqual(['embargo']);
  await follow(page, 'embargo');
  await page.reload();
  await sees(page, 'Found 1 of 602 rules');
  await sees(page.locator('.rule'), 'bank/pay');
  await follow(page, 'Show all rules');
  await field(page, 'Version').selectOption({ index: 1 });
  await expect.poll(names).toEqual(['weekly']);
  await sees(page, 'This version is not in force');

  await page.goto(url(`policy/try?decision=${decisionId}`));
  expect(await verdicts(page)).toEqual(['Some versions need more', 'No verdict', 'Allowed']);
  await sees(result(page), 'The record did not keep country');
  expect(await faultsOf(page)).toEqual([]);
  const changed = (more) => tried(page, { Arguments: { supplier: 's-1', amount: '300', currency: 'EUR', ...more } });
  expect(await changed({ country: 'KP', amount: '400' })).toEqual(['The versions differ', 'Denied', 'Allowed']);
  expect(await changed({ country: 'DE', amount: '400.01' })).toEqual(['The versions differ', 'Allowed', 'Denied']);
  await page.getByRole('checkbox', { name: 'nothing but these' }).check();
  expect(await changed({ supplier: 's-2' })).toEqual(['Some versions need more', 'Allowed', 'No verdict']);

  files.write('policy.yaml', 'default: allow\nrules:\n  - { name: half }\n');
  await expect
    .poll(() => page.goto(url('policy')).then(() => page.getByRole('alert').textContent({ timeout: 3000 })), {
      timeout: 30_000,
    })
    .toMatch(/^Calls are being refusedpolicy\.yaml:3/);
  await sees(page, 'This version is not in force');
});

test("a shadow's differences stay through a release, a rollback and its expiry, and silence is no agreement", async () => {
  captureStderr();
  const { site, ship, pay, releases } = await signedBank();
  await ship(allowing());
  await ship(allowing(above(100)), { shadow: true, tools: ['bank/pay'], signing: { validForMs: 900_000 } });
  const page = await (await siteOf(site)).logIn('human:operator', 'policy');
  const differences = page.getByRole('table', { name: 'Where the shadow differs' }).locator('td.figure');
  async function shows(text) {
    await page.reload();
    await sees(page, text);
    expect(await differences.allTextContents()).toEqual(['3']);
  }
  await sees(page, 'No call has been put to it yet');
  for (const amount of [101, 102, 103]) await pay(amount);

  await ship(allowing(), { tools: ['bank/balance'], riskClasses: ['A1'] });
  await shows('Version 3 for bank/balance of risk class A1');
  for (const text of ['Released version 3', 'Released version 2 in shadow', 'Version 2 in shadow for bank/pay'])
    await sees(page, text);
  expect(await faultsOf(page)).toEqual([]);
  await releases.rollBack(OPERATOR);
  await shows('Rolled back to version 1');

  const now = Date.now;
  const clock = vi.spyOn(Date, 'now').mockImplementation(() => now() + 1_000_000);
  onTestFinished(() => clock.mockRestore());
  await pay(104);
  await shows('Shadow has stopped');

  // A colleague makes the last rollback that there is, while the dialog is open.
  await press(page, 'Roll back');
  await releases.rollBack(OPERATOR);
  await submit(page, 'Roll back');
  await sees(page, 'No longer in shadow');
  await sees(dialog(page), 'This was not recorded');
  await shows('No longer in shadow');
  await follow(page, 'Version 2');
  await sees(page, 'money.amount > 100');
});

test("a coding agent's command is replayed with a change, and no file's content shows", async () => {
  const secret = '--- a/hunter2\n+++ b/hunter2\n';
  const { files, shell } = await codingCalls({ files: { '.env': secret } });
  const { decisionId } = await shell('git push');
  const page = await (await siteOf(files)).logIn('human:owner', `policy/try?decision=${decisionId}`);
  expect(await verdicts(page)).toEqual(['Needs approval', 'Needs approval']);
  expect(await tried(page, { Arguments: { command: 'git status' } })).toEqual([
    'More is needed for a verdict',
    'No verdict',
  ]);
  await page.getByRole('checkbox', { name: 'nothing but these' }).check();
  expect(await tried(page)).toEqual(['Allowed', 'Allowed']);
  await page.getByRole('checkbox', { name: 'As a new call' }).check();
  expect(await tried(page, { Arguments: { command: 'git apply .env' } })).toEqual(['Denied', 'Denied']);
  expect(await result(page).textContent()).not.toContain('hunter2');
});

test('a tool that its server has added is listed until it is accepted', async () => {
  const site = workspace({ 'script.json': JSON.stringify({ tools: [tool('get_report')] }) });
  await site.run(['init', '--name', 'notes', '--', process.execPath, SERVERS.scripted]);
  await site.run(['grants', 'issue', 'grants/notes.yaml']);
  site.write('script.json', JSON.stringify({ tools: [tool('get_report'), tool('get_summary')] }));
  const client = await rawClient(site, gateway('notes', 'notes')).handshake();
  expect(statusOf(await client.call('get_summary', {}))).toBe('approval_required');
  const page = await (await siteOf(site)).logIn('human:operator', 'policy');
  await sees(card(page.locator('main'), 'New or changed tools'), 'notes/get_summary');
  await site.run(['check', '--accept']);
  const [findings] = await Promise.all([page.waitForResponse('**/policy/findings'), page.reload()]);
  expect((await findings.json()).tools).toEqual([]);
});
