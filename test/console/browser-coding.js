import { expect } from 'vitest';
import { codingCalls } from '../support/coding-calls.js';
import { button, dialog, PHONE, press, sees, siteOf, submit, test, turnTo } from './browser-site.js';

test("a coding agent's link lands on its request, again once it is used, and the answer can last", async () => {
  const { files, shell, write } = await codingCalls();
  const { link, visit } = await siteOf(files);
  const long = `node run.js ${'padding '.repeat(1000)}the-end`;
  const [, tests, whole, settings] = [
    await shell('make'),
    await shell('npm test'),
    await shell(long),
    await write('.husky/x'),
  ];
  const address = await link('human:owner', ['approver', 'operator'], `approvals/${tests.approvalId}`);
  const commandIn = (page) => page.getByRole('figure', { name: 'Command' }).textContent();

  const first = await visit(address);
  const page = await first.context().newPage();
  expect(await commandIn(first)).toBe('npm test');
  await page.goto(address);
  await sees(page, 'That link has been used');
  expect([await commandIn(page), page.url()]).toEqual(['npm test', address.split('#')[0]]);

  await press(page, 'This run…');
  await sees(dialog(page), '$ npm test');
  await submit(page, 'Approve');
  await sees(page, 'Request approved');
  await page.goBack();
  await sees(page, 'or with the run');
  expect([(await shell('npm test')).verdict, (await shell('npm test', { run: 'b' })).verdict]).toEqual(['pass', 'ask']);

  await page.getByRole('link', { name: /\$ make/ }).click();
  await press(page, 'Always…');
  await submit(page, 'Approve');
  await page.getByText('Always approve').waitFor({ state: 'detached' });
  await page.goBack();
  await sees(page, 'With the grant');
  expect((await shell('make', { run: 'c' })).verdict).toBe('pass');

  await page.getByRole('link', { name: /\.\/\.husky\/x/ }).click();
  await sees(page, 'agent-settings');
  expect([page.url().endsWith(settings.approvalId), await button(page, 'Always…').count()]).toEqual([true, 0]);

  await turnTo(page, 'Activity');
  await page
    .getByRole('row', { name: /\$ make/ })
    .first()
    .getByRole('link')
    .click();
  expect(await commandIn(page)).toBe('make');
  await page.keyboard.press('Escape');
  await turnTo(page, 'Policy');
  for (const text of ['Except', 'An exception can lift it', 'May stand always']) await sees(page, text);

  const phone = await visit(await link('human:owner', ['approver'], `approvals/${whole.approvalId}`), PHONE);
  expect(await commandIn(phone)).toBe(long);
  expect(await phone.evaluate(() => document.documentElement.scrollWidth)).toBe(PHONE.viewport.width);
});
