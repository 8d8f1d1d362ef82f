/** What an approver is warned of, what the record says, and how quickly and safely an inbox is cleared. */
import { expect } from 'vitest';
import { loadConfig } from '../../src/deployment/config/config.ts';
import { openTenant } from '../../src/deployment/tenant.ts';
import { answersTo } from '../../src/evidence/answers.ts';
import { codingCalls } from '../support/coding-calls.js';
import { loopback } from '../support/guarded.js';
import { project, records, rootGrant } from '../support/project.js';
import { button, dialog, faultsOf, PHONE, press, sees, siteOf, submit, test } from './browser-site.js';

const LARGE = { name: 'large', when: 'money.amount > 5000', effect: 'approval_required' };
const PROMISE = 'It runs when the agent repeats the call';

const request = (page) => page.getByRole('article', { name: 'Request' });
const answer = (page) => page.getByRole('group', { name: 'Answer' });

/** Each invoice is a resource of its own, and a supplier's account comes from a system of record. */
async function payments(approval = {}) {
  const ibans = {};
  const erp = await loopback((response, { url }) => {
    response.setHeader('content-type', 'application/json');
    response.end(JSON.stringify({ iban: ibans[url.slice(1)] ?? `DE-${url.slice(1)}` }));
  });
  const tool = {
    verbs: ['transact'],
    resources: ['mcp://bank/suppliers/{supplier}/invoices/{invoice}'],
    money: { amount: 'amount', currency: 'currency' },
    once: ['supplier', 'invoice'],
    facts: { vendor: { url: `${erp.url}/{supplier}` } },
  };
  const files = project({ 'procura.yaml': { policy: 'policy.yaml', services: { bank: { tools: { pay: tool } } } } });
  const rule = (...rules) =>
    files.write('policy.yaml', { default: 'allow', rules: [{ ...LARGE, approval }, ...rules] });
  rule();
  const procura = await files.open();
  const grant = (id, amount) =>
    procura.grants.issue(rootGrant({ authority_id: id, limits: { budgets: [{ amount, currency: 'EUR' }] } }));
  await grant('root', '900000');
  const ran = [];
  const guarded = procura.guard('bank/pay', ({ invoice }) => void ran.push(invoice));
  const pay = (supplier, invoice, amount, { grant = 'root', ...more } = {}) =>
    guarded({ supplier, invoice, amount, currency: 'EUR', ...more }, { grant });
  const ask = async (...call) => (await pay(...call)).approvalId;
  return { ...(await siteOf(files)), procura, erp, ibans, rule, grant, pay, ask, ran };
}

test('a request that would not run has a warning by its button, and one that is superseded is closed', async () => {
  const { logIn, url, files, procura, erp, ibans, rule, grant, pay, ask, ran } = await payments();
  const id = await ask('acme', 'A-1', '6000');
  const page = await logIn('human:cfo', `approvals/${id}`);
  const open = (other) => page.goto(url(`approvals/${other}`));
  await page.waitForResponse(/outlook/);
  // The page is kept from looking again, so that only the button can find the change.
  await page.evaluate(() => Object.defineProperty(document, 'visibilityState', { value: 'hidden' }));
  ibans.acme = 'LT-new';
  const size = (await records(procura)).length;
  await press(page, 'Approve');
  for (const text of ['This was not recorded', 'its facts have changed', 'LT-new']) await sees(answer(page), text);
  expect([await faultsOf(page), (await records(procura)).length]).toEqual([[], size]);

  const lookups = erp.requests.length;
  await page.evaluate(async (path) => {
    const headers = { 'procura-session': localStorage.getItem('procura-session') };
    await Promise.all(Array.from({ length: 20 }, () => fetch(path, { headers })));
  }, `/console/api/approvals/${id}`);
  expect(erp.requests).toHaveLength(lookups);

  const newer = await ask('acme', 'A-1', '6000');
  expect((await procura.approvals.list()).map(({ approvalId }) => approvalId)).toEqual([newer]);
  const cancelled = (await records(procura)).find(({ type }) => type === 'approval.cancelled');
  expect(cancelled).toMatchObject({ approvalId: id, cause: 'facts', supersededBy: newer });
  await open(id);
  await sees(answer(page), 'covers no call: its facts have changed');
  await page.getByRole('link', { name: 'Open the newer request' }).click();
  await press(page, 'Approve');
  await sees(answer(page), PROMISE);

  rule({ name: 'not-acme', when: 'args.supplier == "acme"', effect: 'deny' });
  await sees(answer(page), 'the policy now denies it (the rule "not-acme" denies it)');
  expect(await page.getByText(PROMISE).count()).toBe(0);

  await grant('small', '8000');
  const poor = await ask('bolt', 'B-1', '6000', { grant: 'small' });
  await pay('bolt', 'B-2', '4000', { grant: 'small' });
  await open(poor);
  await sees(answer(page), 'too little budget is left');
  expect((await files.cli(['approvals', 'approve', poor])).stdout).toMatch(/would be refused now.*4000.00 left/);
  await procura.grants.suspend('small');
  await sees(answer(page), 'was suspended');

  const before = await ask('coil', 'C-1', '6000');
  rule({ ...LARGE, name: 'second-look' });
  await open(before);
  await sees(answer(page), 'would ask again: the rules that ask about it have changed');
  await expect.poll(() => ask('coil', 'C-1', '6000')).not.toBe(before);
  expect(await procura.approvals.show(before)).toMatchObject({ status: 'cancelled', cause: 'terms' });
  expect(ran).toEqual(['B-2']);

  // A small payment that passes unasked makes no account familiar, whether or not a person ever approved the old one.
  await procura.approvals.approve(await ask('dyno', 'D-1', '6000'));
  await pay('dyno', 'D-1', '6000');
  await pay('echo', 'E-1', '10');
  Object.assign(ibans, { dyno: 'LT-dyno', echo: 'LT-echo' });
  for (const [supplier, since] of [
    ['dyno', 'what a person last approved'],
    ['echo', 'an earlier call'],
  ]) {
    expect((await pay(supplier, 'X-2', '10')).status).toBe('done');
    await open(await ask(supplier, 'X-3', '7000'));
    for (const text of [`Facts differ from ${since}`, `DE-${supplier}`]) await sees(request(page), text);
  }
  await press(page, 'Approve');
  await sees(page, 'Request approved');
  const changesOf = async (...call) => (await procura.approvals.show(await ask(...call))).changesSinceSeen;
  expect([await changesOf('echo', 'X-4', '7000'), await changesOf('new', 'X-3', '7000')]).toEqual([[], []]);
});

test('approvers with no role see each other’s notes and offer, and revoke what they gave', async () => {
  const { logIn, files, procura, pay, ask } = await payments({
    quorum: 2,
    approvers: ['human:ann', 'human:bob'],
    standing: '8h',
  });
  const id = await ask('acme', 'A-1', '6000');
  const [ann, bob] = await Promise.all([
    logIn('human:ann', `approvals/${id}`, { roles: [] }),
    logIn('human:bob', `approvals/${id}`, { roles: [], profile: { ...PHONE, colorScheme: 'dark' } }),
  ]);
  // The second Enter of two must not submit the dialog that the first has opened.
  await button(ann, 'Standing approval…').press('Enter');
  await ann.keyboard.press('Enter');
  await ann.getByLabel('All others of its kind too').check();
  await submit(ann, 'Approve', { 'Calls at most': '5' });
  await sees(answer(bob), 'offered a standing approval for 1h, for 5 calls');
  expect(await faultsOf(bob)).toEqual([]);
  await press(bob, 'Accept the offer…');
  await submit(bob, 'Approve');
  await sees(bob, 'Approved, for similar calls too');
  expect((await pay('acme', 'A-2', '6000')).status).toBe('done');

  await ann.getByRole('link', { name: 'Standing', exact: true }).click();
  await sees(ann, '1 of 5 used');
  await press(ann, 'Revoke');
  await submit(ann, 'Revoke', { Reason: 'Enough.' });
  await sees(bob, 'revoked by human:ann');
  const next = await ask('acme', 'A-3', '6000');

  await ann.getByRole('link', { name: 'Pending' }).click();
  await press(ann, 'With a note…');
  await submit(ann, 'Approve', { Note: 'I rang them.' });
  await sees(ann, '1 of 2 approvals');
  await procura.approvals.reject(next, { by: 'human:bob', note: 'Wrong quarter.' });
  await sees(answer(ann), 'Rejected by human:bob');
  expect(await ann.getByRole('list', { name: 'Answers' }).innerText()).toMatch(
    /Approved by human:ann on .*I rang them\..*Rejected by human:bob on .*Wrong quarter\./s,
  );

  const tenant = await openTenant(loadConfig(files.path('procura.yaml')));
  const whole = await answersTo(tenant, next);
  await tenant.commit({ reads: [], apply: (books) => books.remove('approvals', next) });
  const pruned = await answersTo(tenant, next).finally(() => tenant.store.close());
  expect(pruned).toEqual(whole);
  expect(pruned).toMatchObject({ status: 'rejected', answers: [{ note: 'I rang them.' }, { said: 'rejected' }] });
});

test('each request takes two keys, a held key answers no other, and Approve comes after the arguments, in Firefox too', async () => {
  const { logIn, procura, ask } = await payments();
  for (let index = 1; index <= 16; index++) await ask(`s${index}`, `INV-${index}-x`, '6000');
  const pending = async () => (await procura.approvals.list()).map(({ args }) => args.supplier);
  const page = await logIn('human:cfo', 'approvals');
  const shows = async (index) => {
    const value = page.locator('#arguments').getByText(`INV-${index}-x`);
    await value.waitFor();
    const { y } = await value.boundingBox();
    expect(y > 0 && y < page.viewportSize().height).toBe(true);
  };
  const keys = async (...all) => {
    for (const key of all) await page.keyboard.press(key);
  };
  await sees(page, 'then Enter approves');
  await keys('a');
  await page.keyboard.down('Enter');
  await shows(2);
  for (let repeat = 0; repeat < 5; repeat++) await page.keyboard.down('Enter');
  await page.keyboard.up('Enter');
  await keys('Enter', 'Space', 'j');
  await shows(3);
  await keys('Tab', 'Enter');
  await shows(4);
  await keys('r', 'Control+Enter');
  await shows(5);
  await keys('a', 'Enter');
  await shows(6);
  expect((await pending()).slice(0, 2)).toEqual(['s2', 's6']);

  const lines = Object.fromEntries(Array.from({ length: 40 }, (_, index) => [`line${index}`, 'text']));
  await ask('long', 'INV-L', '6000', lines);
  const phone = await logIn('human:cfo', 'approvals', { profile: PHONE });
  const row = phone.getByRole('link', { name: /INV-L/ });
  const isInView = (locator) =>
    locator.evaluate((element) => {
      const { top } = element.getBoundingClientRect();
      return top >= 0 && top < innerHeight;
    });
  await row.click();
  await sees(request(phone), 'line39');
  const [first, approve] = [phone.locator('#arguments dd').first(), button(phone, 'Approve')];
  expect([await isInView(first), await isInView(approve)]).toEqual([true, false]);
  await approve.scrollIntoViewIfNeeded();
  expect(await isInView(phone.getByText('line39'))).toBe(true);
  await phone.getByRole('link', { name: 'All requests' }).click();
  await expect.poll(() => row.evaluate((link) => link === document.activeElement)).toBe(true);
  expect(await isInView(row)).toBe(true);
});

test('an approval stands for this folder or this host by one choice', async () => {
  const rules = [
    { name: 'notes', resources: ['./notes/**'], verbs: ['update'] },
    { name: 'web', resources: ['https://*/**'] },
  ].map((rule) => ({ ...rule, effect: 'approval_required', approval: { standing: 'always' } }));
  const { files, write, call, shell } = await codingCalls({
    rules,
    files: { 'notes/a/one.md': '', 'notes/a/two.md': '', 'notes/b.md': '' },
  });
  const fetch = (url) => call('fetch', { url });
  const [{ approvalId }] = [await write('notes/a/one.md'), await fetch('https://docs.example/a'), await shell('make')];
  const page = await (await siteOf(files)).logIn('human:owner', `approvals/${approvalId}`);
  for (const [choice, covered] of [
    ['This folder', './notes/a/**'],
    ['This host', 'https://docs.example/**'],
    ['This command', '$ make'],
  ]) {
    await sees(request(page), covered.replace('/**', ''));
    await press(page, 'This run…');
    await dialog(page).getByLabel(choice).check();
    await sees(dialog(page), covered);
    await submit(page, 'Approve');
    await dialog(page).waitFor({ state: 'detached' });
  }
  const calls = [
    write('notes/a/two.md'),
    write('notes/b.md'),
    fetch('https://docs.example/b'),
    fetch('https://other.example/'),
  ];
  expect((await Promise.all(calls)).map(({ verdict }) => verdict)).toEqual(['pass', 'ask', 'pass', 'ask']);
});
