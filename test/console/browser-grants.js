/** The pages of grants say only what is so, and stay small however many there are. */
import { expect } from 'vitest';
import { HISTORY } from '../../src/store/store.ts';
import { ASK, budget, DELEGABLE, ending, guarded, PAY } from '../support/guarded.js';
import { inHours, rootGrant } from '../support/project.js';
import { credentials } from '../support/served.js';
import { button, dialog, faultsOf, PHONE, press, sees, siteOf, submit, test } from './browser-site.js';

const drawer = (page) => page.getByRole('region', { name: 'Grant', exact: true });
const tree = (page) => page.getByRole('list', { name: 'Delegation tree' });
const textOf = async (locator) => (await locator.innerText()).replace(/\s+/g, ' ');
const rowOf = (page, name) => page.locator('.grant', { has: page.getByRole('link', { name, exact: true }) });

test('a renewal is previewed, keeps approvals, and shortens only by choice; a weekly budget is one choice', async () => {
  const { site, procura, pay, effects } = await guarded({
    rules: [{ ...ASK, when: 'money.amount > 50' }],
    grant: { ...DELEGABLE, limits: budget('5000.00'), expires_at: inHours(720) },
  });
  const { grants } = procura;
  await grants.delegate('root', { authority_id: 'follower', actor: 'agent:a' });
  await grants.delegate('root', { authority_id: 'brief', actor: 'agent:b', expires_at: inHours(2) });
  const large = () => pay({ invoice: 'A', amount: '60.00' }, { grant: 'follower' });
  await procura.approvals.approve((await large()).approvalId);
  const daysLeft = async () =>
    ((Date.parse((await grants.show('root')).expires_at) - Date.now()) / 86_400_000).toFixed(1);

  const page = await (await siteOf(site)).logIn('human:operator', 'grants/root', { profile: PHONE });
  await press(page, 'Renew');
  await dialog(page).getByLabel('Valid for').fill('60d');
  await sees(dialog(page), /(29|30)d later/);
  expect(await textOf(dialog(page))).toMatch(
    /Old end .* New end .* 1 grant will follow it follower 1 grant will keep .* brief Money .* 1 approval will stay/,
  );
  await submit(page, 'Renew');
  await sees(page, 'Grant renewed');
  expect(await daysLeft()).toBe('60.0');
  expect([await ending(large()), await ending(large()), effects.length]).toEqual(['done', 'DUPLICATE_REQUEST', 1]);

  await press(page, 'Renew');
  await dialog(page).getByLabel('Valid for').fill('8h');
  await sees(dialog(page), 'This would shorten the grant');
  expect(await button(dialog(page), 'Renew').isDisabled()).toBe(true);
  expect(await faultsOf(page)).toEqual([]);
  await dialog(page).getByLabel('Shorten it').check();
  await submit(page, 'Renew');
  await sees(page, 'Grant shortened');
  expect(await daysLeft()).toBe('0.3');

  await press(page, 'Delegate');
  const fields = { Agent: 'agent:weekly', 'Grant id': 'weekly', Budget: '40', Currency: 'EUR', 'Valid for': '' };
  for (const [wrong, message] of [
    [{ Currency: 'EU' }, /^Currency must [^[]*$/],
    [{ Budget: '1,5' }, /^Budget: [^[]*$/],
    [{ Budget: '9000' }, /^Budget: the child could pass the parent's 5000.00 EUR. Lower it.$/],
    [{ 'Valid for': '9h' }, /^Valid for: the child would outlive its parent/],
    [{ 'Grant id': 'brief' }, /^The id brief was used before/],
  ]) {
    await submit(page, 'Review', { ...fields, ...wrong });
    await sees(dialog(page).getByRole('alert'), message);
  }
  await dialog(page).getByLabel('Per', { exact: true }).selectOption('Per week');
  await submit(page, 'Review', fields);
  await sees(dialog(page), '40 EUR per week');
  await submit(page, 'Issue');
  await sees(page, 'agent:weekly acts for');
  const spend = () => ending(pay({ amount: '30.00' }, { grant: 'weekly' }));
  expect([await spend(), await spend()]).toEqual(['done', 'BUDGET_EXCEEDED']);

  await press(page, 'Renew');
  await grants.revoke('root');
  await dialog(page).getByLabel('Valid for').fill('1h');
  await sees(dialog(page).getByRole('alert'), /^root was revoked/);
});

test('each grant shows what it has spent, and one that cannot be used says why and has nothing free', async () => {
  const outcome = { field: 'status', reference: 'id', done: ['paid'], pending: ['queued'] };
  const { site, procura, pay } = await guarded({ tools: { pay: { ...PAY, outcome } }, grant: DELEGABLE });
  const { grants, actors } = procura;
  const child = (id, more) =>
    grants.delegate('root', { authority_id: id, actor: `agent:${id}`, limits: budget('500.00'), ...more });
  const paid = (grant, amount, status = 'paid', currency = 'EUR') =>
    pay({ amount, currency }, { grant }, ({ invoice }) => ({ status, id: invoice }));
  await child('gone', { delegation: { redelegation: true } });
  await grants.delegate('gone', { authority_id: 'below', actor: 'agent:below' });
  for (const id of ['paused', 'barred']) await child(id);
  await child('early', { not_before: inHours(2) });
  await child('late', { expires_at: inHours(-1) });
  await grants.issue(rootGrant({ authority_id: 'old', limits: budget('500.00') }));
  await paid('root', '1.00');
  await paid('root', '700', 'paid', 'JPY');
  await paid('below', '20.00');
  await paid('paused', '300.00', 'queued');
  await procura.payments.reverse((await paid('gone', '44.00')).decisionId, { reason: 'returned' });
  await grants.revoke('gone', { by: 'human:ada', reason: 'The pilot is over.' });
  await grants.suspend('paused', { by: 'human:bo' });
  await actors.block('Agent:Barred', { by: 'human:cy', reason: 'It looped.' });
  await grants.issue(rootGrant({ authority_id: 'new' }), { replaces: 'old', by: 'human:di' });

  const { logIn } = await siteOf(site);
  const page = await logIn('human:operator', 'grants');
  expect(await textOf(rowOf(page, 'root'))).toContain(
    'Spent 21.00 EUR with its descendants; 1.00 EUR itself Pending or held: 300.00 EUR Spent 700 JPY',
  );
  expect(await textOf(tree(page))).not.toContain('free');
  for (const [id, said] of [
    [
      'gone',
      /Revoked .* By human:ada, on .* Reason: The pilot is over\..* Spent 20.00 EUR.* descendants.* itself Nothing/,
    ],
    ['below', /because gone, above it, was revoked. By human:ada/],
    ['paused', /Suspended .* By human:bo, on .* None was given.* Pending or held 300.00 EUR/],
    ['early', /Not started .* refused until it starts/],
    ['late', /Expired .* It expired on/],
    ['old', /Superseded .* By human:di, on .* Replaced by new/],
    ['barred', /Blocked .* agent:barred is blocked.* By human:cy, on .* It looped/],
  ]) {
    await rowOf(page, id).getByRole('link').press('Enter');
    await drawer(page).getByRole('heading', { name: id, exact: true }).waitFor();
    expect(await textOf(drawer(page))).toMatch(said);
    expect(await textOf(drawer(page))).not.toMatch(/free|Active/);
  }
  const payments = drawer(page).getByRole('link', { name: 'See its payments' });
  expect(await payments.getAttribute('href')).toBe('/console/payments?grant=barred');
  expect(await faultsOf(page)).toEqual([]);

  await page.keyboard.press('Escape');
  await page.getByRole('link', { name: 'Blocks' }).click();
  await press(page.getByRole('row', { name: /Agent:Barred .* human:cy.* It looped/ }), 'Unblock');
  await submit(page, 'Unblock');
  await sees(page, 'This tenant has blocked nobody');
  expect(await ending(paid('barred', '1.00'))).toBe('done');
  await press(page, 'Block someone');
  await submit(page, 'Block', { Id: 'agent:barred' });
  await page.getByRole('row', { name: /agent:barred .* human:operator/ }).waitFor();
  expect(await ending(paid('barred', '1.00'))).toBe('ACTOR_BLOCKED');

  const halt = { losses: [], highestEpoch: 0 };
  await (await credentials(site)).tenant.store.replaceSetting(HISTORY, undefined, JSON.stringify({ epoch: 0, halt }));
  await page.reload();
  await sees(page.getByRole('alert'), 'procura store resume');
  expect(await faultsOf(page)).toEqual([]);
});

test('a wide tree comes a page at a time, a deep one fits a phone, and the server finds any grant', async () => {
  const delegation = { redelegation: true, max_depth: 15 };
  const { site, procura } = await guarded({ grant: { limits: budget('100.00'), delegation } });
  const child = (parent, id, more) =>
    procura.grants.delegate(parent, { authority_id: id, actor: `agent:${id}`, ...more });
  await procura.grants.issue(rootGrant({ authority_id: 'level-1', delegation }));
  for (let level = 2; level <= 16; level++)
    await child(`level-${level - 1}`, `level-${level}`, { delegation: { redelegation: true } });
  await Promise.all(Array.from({ length: 120 }, (_, desk) => child('root', `desk-${desk}`)));

  const page = await (await siteOf(site)).logIn('human:auditor', 'grants', {
    profile: { ...PHONE, colorScheme: 'dark' },
  });
  await sees(page, '17 grants so far');
  await sees(rowOf(page, 'root'), '120 delegated');
  await sees(rowOf(page, 'level-16'), 'Level 16, from level-15');
  expect(await faultsOf(page)).toEqual([]);
  await press(page, 'Delegated from root');
  for (const shown of ['67 grants so far', '117 grants so far']) {
    await sees(page, shown);
    await press(page, 'Show more delegated from root');
  }
  await sees(page, /^137 grants$/);
  await page.getByLabel('Find a grant').fill('AGENT:desk-119');
  await sees(page, /^2 grants$/);
  expect(await tree(page).getByRole('link').allTextContents()).toEqual(['root', 'desk-119']);
});
