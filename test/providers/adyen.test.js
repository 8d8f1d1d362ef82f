import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { Agent, getGlobalDispatcher, setGlobalDispatcher } from 'undici';
import { expect, onTestFinished, test } from 'vitest';
import { ADYEN_KEY, ADYEN_SECRET, startAdyen } from '../support/adyen.js';
import { project, records } from '../support/project.js';
import { servedWith } from './support.js';

const require = createRequire(import.meta.url);
const { Client, Config, HttpURLConnectionClient } = require('@adyen/api-library');

const euros = (value, reference, more) => ({ amount: { value: value * 100, currency: 'EUR' }, reference, ...more });
const CARD = { type: 'scheme', number: '4111111111111111', cvc: 'cvc-737' };
const SHOP = { merchantAccount: 'Shop' };

/** Adyen's SDK speaks only HTTPS. */
async function served() {
  const { folder, path } = project();
  const command =
    'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem -subj /CN=p';
  execFileSync('openssl', [...command.split(' '), '-addext', 'subjectAltName=IP:127.0.0.1'], {
    cwd: folder,
    stdio: 'ignore',
  });
  const ca = readFileSync(path('cert.pem'));
  const usual = getGlobalDispatcher();
  setGlobalDispatcher(new Agent({ connect: { ca } }));
  onTestFinished(() => setGlobalDispatcher(usual));

  const adyen = await startAdyen();
  const webhook = { scheme: 'adyen', secret: ['b2'.repeat(32), ADYEN_SECRET], live: false };
  const config = { serve: { tls: { cert: path('cert.pem'), key: path('key.pem') } } };
  const all = await servedWith(adyen, { profile: 'adyen', headers: { 'x-api-key': ADYEN_KEY }, webhook }, { config });
  const client = new Client(
    new Config({ apiKey: all.token, environment: 'TEST' }),
    new HttpURLConnectionClient({ ca }),
  );
  const api = (file) => {
    const [Api] = Object.values(require(`@adyen/api-library/lib/src/services/${file}`));
    return Object.assign(new Api(client), { baseUrl: `${all.server.url}/api/bank` });
  };
  return { ...all, adyen, api, last: () => adyen.made.at(-1) };
}

test('payments, refunds and payouts are settled by the signed fields of standard notifications', async () => {
  const { adyen, api, last, books, procura, verified } = await served();
  const [payments, modifications] = [api('checkout/paymentsApi'), api('checkout/modificationsApi')];
  const pay = (value, reference, paymentMethod = CARD) =>
    payments.payments(euros(value, reference, { ...SHOP, paymentMethod }));
  expect(await pay(9, 'o-1', { ...CARD, holderName: 'DECLINED' })).toMatchObject({ resultCode: 'Refused' });
  const { pspReference } = await pay(100, 'o-1');
  await modifications.captureAuthorisedPayment(pspReference, euros(100, 'c-1', SHOP));
  await modifications.refundCapturedPayment(pspReference, euros(30, 'r-1', SHOP));
  expect(await books()).toEqual([100, 0]);

  const refund = last();
  const item = adyen.item(refund, 'REFUND');
  const withColons = adyen.item(refund, 'REFUND', { merchantReference: 'a:b' });
  const refused = [
    { ...item, amount: { value: 1, currency: 'EUR' } },
    { ...item, additionalData: {} },
    adyen.item(refund, 'REFUND', {}, 'c3'.repeat(32)),
    [item, { ...item, success: 'false' }],
    { ...withColons, merchantAccountCode: 'Shop:a', merchantReference: 'b' },
    [],
  ];
  for (const items of refused) expect((await adyen.notify(items)).status).toBe(400);
  expect((await adyen.post('{')).status).toBe(400);
  await adyen.notify(item, 'true');
  await adyen.notify([
    adyen.item(refund, 'REFUND', { merchantAccountCode: 'Other' }),
    adyen.item(refund, 'REPORT_AVAILABLE'),
  ]);
  expect(await books()).toEqual([100, 0]);
  expect(await adyen.notify([withColons, item])).toEqual({ status: 200, text: '[accepted]' });
  expect(await books()).toEqual([70, 0]);
  await adyen.notify([adyen.item(refund, 'REFUND_FAILED'), item]);
  expect(await books()).toEqual([100, 0]);

  await modifications.refundCapturedPayment('ELSEWHERE', euros(5, 'r-2', SHOP));
  expect(await books()).toEqual([100, 5]);
  await adyen.notify(adyen.item(last(), 'REFUND', { success: 'false' }));

  adyen.lose = 'reply';
  await expect(pay(20, 'o-2')).rejects.toThrow();
  const lost = last();
  await adyen.notify(adyen.item(lost, 'AUTHORISATION'));
  expect(await books()).toEqual([120, 0]);
  await modifications.cancelAuthorisedPaymentByPspReference(lost.reply.pspReference, SHOP);
  await adyen.notify(adyen.item(last(), 'CANCELLATION', { amount: lost.request.amount, success: 'false' }));
  expect(await books()).toEqual([120, 0]);
  await adyen.notify(adyen.item(last(), 'CANCELLATION', { amount: lost.request.amount }));

  await api('payout/initializationApi').submitThirdParty(euros(40, 'p-1', { ...SHOP, shopperReference: 's-1' }));
  expect(await books()).toEqual([100, 40]);
  await adyen.notify(adyen.item(last(), 'PAYOUT_THIRDPARTY'));
  expect(await books()).toEqual([140, 0]);
  const reversed = { pspReference: 'ANOTHER', originalReference: last().reply.pspReference };
  await adyen.notify(adyen.item(last(), 'PAIDOUT_REVERSED', reversed));
  expect(await books()).toEqual([100, 0]);
  expect(adyen.made).toHaveLength(8);
  expect(JSON.stringify(await records(procura))).not.toMatch(/4111111111111111|cvc-737/);
  await verified();
});

test('transfers are settled by webhooks that are signed in a header, and by lookups', async () => {
  const { adyen, api, last, books, procura } = await served();
  const to = { balanceAccountId: 'BA1', category: 'bank', counterparty: { transferInstrumentId: 'SE1' } };
  const transfer = (value, reference) => api('transfers/transfersApi').transferFunds(euros(value, reference, to));
  await transfer(10, 'i-1');
  expect((await adyen.update(last(), 'booked', { secret: 'c3'.repeat(32) })).status).toBe(400);
  await adyen.update(last(), 'booked', { environment: 'live' });
  expect(await books()).toEqual([0, 10]);
  await adyen.update(last(), 'booked');
  expect(await books()).toEqual([10, 0]);
  await adyen.update(last(), 'returned');

  // The list has the attempt that was returned too.
  adyen.lose = 'request';
  await expect(transfer(10, 'i-1')).rejects.toThrow();
  expect(await procura.holds.check()).toMatchObject([{ state: 'unknown' }]);
  await procura.holds.release((await procura.holds.list())[0].holdId, { reason: 'it never arrived' });
  adyen.lose = 'reply';
  await expect(transfer(10, 'i-1')).rejects.toThrow();
  expect(await procura.holds.check()).toMatchObject([{ state: 'pending' }]);
  last().reply.status = 'booked';
  expect(await procura.holds.check()).toMatchObject([{ state: 'committed' }]);
  expect(await books()).toEqual([10, 0]);
  expect(adyen.made).toHaveLength(2);
});
