/** What the pages of payments and downloads read, without a browser. */
import { expect, test } from 'vitest';
import { issueLink } from '../../src/server/identity/admin.ts';
import { codeOf, ending, guarded, PAY_BATCH } from '../support/guarded.js';
import { project } from '../support/project.js';
import { credentials, serve } from '../support/served.js';
import { Browser } from './login-support.js';
import { batchOf, lost, month, shell } from './month.js';

async function served(options) {
  const bank = await month(options);
  const { url } = await serve(bank.site);
  async function logIn(id, roles, name) {
    const browser = new Browser(url);
    await browser.redeem((await issueLink((await credentials(bank.site, name)).tenant, id, roles)).secret);
    return browser;
  }
  return { ...bank, logIn };
}

const read = async (browser, path, query) => (await browser.send(`${path}?${new URLSearchParams(query)}`)).body;

const TENANTS = {
  config: { tenant: 'acme', tenants: 'tenants/*.yaml' },
  files: { 'tenants/acme.yaml': '', 'tenants/globex.yaml': '' },
};

test('the pages list what the library does, under every filter, and only to those who may see it', async () => {
  const { procura, pay, logIn } = await served(TENANTS);
  await Promise.all(Array.from({ length: 70 }, (_, at) => pay(`many-${at}`, '1.00', { supplier: 'bulk' })));
  const auditor = await logIn('human:auditor', ['auditor']);
  const states = ['paid', 'pending', 'held', 'failed', 'reversed', 'partly_refunded', 'refunded'];
  const filters = [{}, { grant: 'clerk' }, { actor: "agent:o'travel" }, { key: 'RUN-B' }, { key: 'bulk', since: '1h' }];
  for (const filter of [...filters, ...states.map((state) => ({ state }))]) {
    const listed = [];
    for (let page = { older: 1e9 }; page.older !== null; listed.push(...page.payments)) {
      page = await read(auditor, 'payments', { ...filter, before: page.older });
      expect(page.payments.length).toBeLessThan(52);
    }
    const { payments, totals } = await procura.payments.list(filter);
    const named = (rows) => rows.map(({ decisionId, item, state }) => `${decisionId} ${item} ${state}`).sort();
    expect(listed.length, JSON.stringify(filter)).toBeGreaterThan(0);
    expect(named(listed)).toEqual(named(payments));
    const sums = (all) => all.map(({ currency, spent, held }) => [currency, Number(spent), Number(held)]);
    expect(sums((await read(auditor, 'payments/totals', filter)).totals)).toEqual(sums(totals));
  }

  const { asOf, payments: held } = await read(auditor, 'payments', { state: 'held' });
  await procura.holds.release(held[0].decisionId, { reason: 'The bank does not have it.' });
  expect((await read(auditor, 'payments/totals', { state: 'held', asOf })).totals).toMatchObject([{ held: '50.00' }]);

  const [ada, other] = [await logIn('human:ada', []), await logIn('human:auditor', ['auditor'], 'globex')];
  expect((await read(ada, 'payments/totals')).totals).toMatchObject([{ currency: 'USD', payments: 1 }]);
  for (const query of [{ principal: 'human:owner' }, { key: 'RENT' }, { state: 'pending' }])
    expect((await read(ada, 'payments', query)).payments).toEqual([]);
  expect((await ada.send('payments?grant=root')).status).toBe(404);
  for (const path of ['holds', 'holds/count', 'downloads']) expect((await ada.send(path)).status).toBe(403);
  expect((await ada.send('downloads', {})).status).toBe(403);
  expect((await read(other, 'payments')).payments).toEqual([]);
  expect((await read(other, 'holds')).holds).toEqual([]);
});

test('a tool that is no longer declared keeps its payments, though the navigation has no link', async () => {
  const { site, logIn } = await served();
  const browser = await logIn('human:auditor', ['auditor']);
  expect((await browser.session()).movesMoney).toBe(true);
  site.write('procura.yaml', { services: { bank: { tools: { look: { verbs: ['read'] } } } } });
  const later = browser.copy((await serve(site)).url);
  expect((await later.session()).movesMoney).toBe(false);
  expect((await read(later, 'payments')).payments).toHaveLength(10);
});

test('a ticket works once, in its own session and on any replica, and a period holds all that became of its payments', async () => {
  const { site, procura, pay, call, logIn } = await served();
  const large = () => pay('TAX', '3000.00', { grant: 'travel', status: 'lost' });
  await procura.approvals.approve((await large()).approvalId, { by: 'human:cfo' });
  const { decisionId } = await large();
  const auditor = await logIn('human:auditor', ['auditor']);
  const since = new Date().toISOString();
  await procura.holds.commit(decisionId, { reason: 'It is on the statement.' });
  const bounced = await pay('TAXI', '20.00', { grant: 'travel' });
  const replica = auditor.copy((await serve(site)).url);
  const until = new Date().toISOString();
  await procura.payments.reverse(bounced.decisionId, { reason: 'Returned.' });
  await call('refund', { supplier: 's-1', invoice: 'TAX', amount: '1.00', currency: 'EUR' }, { grant: 'travel' });

  const plan = await read(auditor, 'downloads', { since, until, actor: "agent:o'travel" });
  const address = async (file) =>
    `/console/api/downloads/${file}?${new URLSearchParams({ ...plan.filter, ...(await auditor.send('downloads', {})).body })}`;
  const { folder, write } = project();
  const texts = {};
  for (const file of ['evidence', 'statement']) {
    const once = await address(file);
    expect((await (await logIn('human:other', ['auditor'])).fetch(once)).status).toBe(401);
    texts[file] = await (await replica.fetch(once)).text();
    write(plan.files[file], texts[file]);
    expect((await auditor.fetch(once)).status).toBe(401);
  }
  expect(texts.statement).toMatch(
    /^.*\n.*TAX,3000\.00,EUR,partly_refunded.*human:cfo.*\n.*TAXI,20\.00,EUR,reversed.*\n$/,
  );
  const [compared, replayed] = await Promise.all(
    [plan.compare, `${plan.verify} --replay`].map((line) => shell(line, folder)),
  );
  expect(compared).toEqual({ stdout: '', stderr: '' });
  expect(replayed.stdout).toContain('0 different, 0 cannot be replayed');
  await expect(shell(plan.compare.replace(/--actor \S+/, ''), folder)).rejects.toThrow('may lack these payments');

  const [unused, { cookies }] = [await address('key'), auditor.copy()];
  await auditor.send('logout', {});
  expect((await Object.assign(auditor, { cookies }).fetch(unused)).status).toBe(401);
});

test('the items of a hold that had no effect are owed again, as instalments and without money too', async () => {
  const { call, procura, site, effects } = await guarded({
    tools: {
      parts: {
        ...PAY_BATCH,
        facts: { bill: { function: 'bill' } },
        once: { key: 'invoice', up_to: 'facts.bill.total' },
      },
      notify: { verbs: ['communicate'], each: 'payments', once: ['invoice'] },
    },
    host: { facts: { bill: ({ invoice }) => ({ total: invoice === 'A' ? '100.00' : '200.00' }) } },
    grant: { aars_actions: ['transact', 'communicate'] },
  });
  const one = (at) => ({ payments: [batchOf('A', 'B').payments[at]] });
  const [parts, notify] = await Promise.all(['parts', 'notify'].map((tool) => call(tool, batchOf('A', 'B'), {}, lost)));
  for (const except of [[0], [3], [1, 2], 'all'])
    expect(await codeOf(procura.holds.commit(parts.decisionId, { reason: 'x', except }))).toBe('ARGUMENTS_INVALID');
  await procura.holds.commit(parts.decisionId, { reason: 'The bank has the first.', except: [2] });
  const { stdout } = await site.cli([
    'holds',
    'commit',
    notify.decisionId,
    '--except',
    '2',
    '--reason',
    'One was sent.',
  ]);
  expect(stdout).toContain('is committed, except for item 2');
  for (const tool of ['parts', 'notify'])
    expect([await ending(call(tool, one(0))), await ending(call(tool, one(1)))]).toEqual(['DUPLICATE_REQUEST', 'done']);
  expect(effects).toHaveLength(4);
});
