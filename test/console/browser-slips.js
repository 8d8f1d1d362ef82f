/** A finger that taps twice, a colleague who was quicker, and a server that hangs. */
import { expect } from 'vitest';
import { button, dialog, financeSite, PHONE, press, sees, submit, test } from './browser-site.js';

/** Where a button is, once it takes a click. */
async function spotOf(locator) {
  await locator.click({ trial: true });
  const { x, y, width, height } = await locator.boundingBox();
  return [x + width / 2, y + height / 2];
}

/** Clicks, and then clicks the button `name` in the instant that it appears, as the luckiest second tap would. */
async function tapTwice(page, first, name) {
  await first.click({ trial: true });
  const second = page.evaluate(
    (text) =>
      new Promise((resolve) => {
        const observer = new MutationObserver(() => {
          const found = [...document.querySelectorAll('button')].findLast((each) => each.textContent === text);
          if (!found?.checkVisibility() || found.disabled) return;
          observer.disconnect();
          resolve(found.dispatchEvent(new MouseEvent('click', { bubbles: true, cancelable: true, detail: 1 })));
        });
        observer.observe(document, { subtree: true, childList: true, characterData: true, attributes: true });
      }),
    name,
  );
  await first.click();
  await second;
}

test('a second tap neither approves, nor rejects, nor issues', async () => {
  const { logIn, procura } = await financeSite();
  const pending = async () => (await procura.approvals.list()).length;
  const page = await logIn('human:cfo', '', { profile: PHONE });
  const waiting = await pending();
  await tapTwice(page, page.getByRole('link', { name: /office-supply/ }), 'Approve');
  const approve = await spotOf(button(page, 'Approve'));
  expect(await pending()).toBe(waiting);

  await page.mouse.dblclick(...approve, { delay: 40 });
  await sees(page, 'Request approved');
  expect(await dialog(page).count()).toBe(0);
  expect(await pending()).toBe(waiting - 1);

  const grants = async () => (await procura.grants.list()).length;
  const before = await grants();
  await page.goto(new URL('/console/grants', page.url()).href);
  await press(page, 'Issue a grant');
  await dialog(page).getByLabel('read', { exact: true }).check();
  const fields = { Principal: 'human:cfo', Agent: 'agent:travel', Resources: 'mcp://erp/**', 'Valid for': '7d' };
  for (const [label, value] of Object.entries(fields)) await page.getByLabel(label, { exact: true }).fill(value);
  await tapTwice(page, button(page, 'Review'), 'Issue');
  await spotOf(button(page, 'Issue'));
  expect(await grants()).toBe(before);
  await button(page, 'Issue').evaluate((issue) => [issue.click(), issue.click()]);
  await sees(page, 'agent:travel acts for human:cfo');
  expect(await grants()).toBe(before + 1);

  // Nor does an Enter that is held down or doubled answer the dialog that it has opened.
  await button(page, 'Revoke').focus();
  await page.keyboard.down('Enter');
  await spotOf(button(dialog(page), 'Revoke'));
  await page.keyboard.down('Enter');
  await page.keyboard.up('Enter');
  await page.keyboard.press('Escape');
  const doubled = await button(page, 'Revoke').evaluate(async (revoke) => {
    revoke.click();
    while (!document.activeElement.closest('dialog')) await new Promise(requestAnimationFrame);
    const enter = new KeyboardEvent('keydown', { key: 'Enter', bubbles: true, cancelable: true });
    return { isTaken: document.activeElement.dispatchEvent(enter) };
  });
  expect(doubled).toEqual({ isTaken: false });
  await page.keyboard.type('By mistake');
  await page.keyboard.press('Enter');
  await sees(page, 'Reason: By mistake');
  await expect.poll(() => page.locator('.drawer:focus').count()).toBe(1);
});

test('an answer that comes after a colleague’s is said not to count, and one that hangs is said to, in Firefox too', async () => {
  const { logIn, procura, approvals, url } = await financeSite({ approval: { standing: '8h' } });
  const page = await logIn('human:cfo', 'holds');
  await press(page.getByRole('row').filter({ hasText: 'INV-0903' }), 'Reconcile');
  const { holdId } = (await procura.holds.list()).find(({ args }) => args.invoice === 'INV-0903');
  await procura.holds.release(holdId, { by: 'human:clerk', reason: 'Not on the statement.' });
  await page.getByText('Settled').waitFor({ state: 'attached' });
  await dialog(page).getByLabel('It took effect').check();
  await submit(page, 'Reconcile', { Reason: 'It is on the statement.' });
  for (const text of ['This was not recorded', /^This call .* released by human:clerk/, 'suspend its grant'])
    await sees(dialog(page), text);

  await page.goto(url(`approvals/${approvals.plain}`));
  await page.getByRole('button', { name: /^Standing/ }).click();
  await procura.approvals.reject(approvals.plain, { by: 'human:clerk' });
  await page.getByText('Rejected by human:clerk.', { exact: true }).waitFor({ state: 'attached' });
  await submit(page, 'Approve');
  for (const text of ['This was not recorded', 'rejected by human:clerk']) await sees(dialog(page), text);

  await page.route('**/approve', () => {});
  await page.route('**/console/api/approvals', () => {});
  await submit(page, 'Approve');
  await sees(dialog(page), 'There is no answer yet');
  await page.getByText('The server is not answering').waitFor({ state: 'attached' });
});
