import { createRequire } from 'node:module';
import { provider } from './provider.js';

const HmacValidator = createRequire(import.meta.url)('@adyen/api-library/lib/src/utils/hmacValidator').default;

export const ADYEN_KEY = 'AQEstandin';
export const ADYEN_SECRET = 'a1'.repeat(32);

/** A stand-in for Adyen's Checkout, Payout and Transfers APIs. `made` has each effect, with its reply. */
export async function startAdyen() {
  const made = [];
  const transfers = () => made.filter(({ path }) => path === '/transfers').map(({ reply }) => reply);

  function replyTo(path, { amount, reference, merchantAccount, paymentMethod, category, counterparty }) {
    const pspReference = `PSP${String(made.length + 1).padStart(13, '0')}`;
    const [, paymentPspReference] = /^\/payments\/(\w+)\/\w+$/.exec(path) ?? [];
    if (paymentPspReference)
      return [201, { pspReference, paymentPspReference, merchantAccount, amount, reference, status: 'received' }];
    if (path === '/transfers')
      return [
        202,
        { id: pspReference, amount, reference, category, counterparty, direction: 'outgoing', status: 'authorised' },
      ];
    if (path === '/submitThirdParty') return [200, { pspReference, resultCode: '[payout-submit-received]' }];
    const resultCode = paymentMethod?.holderName === 'DECLINED' ? 'Refused' : 'Authorised';
    return [200, { pspReference, resultCode, amount, merchantReference: reference }];
  }

  const adyen = await provider(({ method, path, query, headers, body }) => {
    if (headers['x-api-key'] !== ADYEN_KEY) return [401, { status: 401, errorCode: '000', type: 'security' }];
    if (method === 'POST') {
      const request = JSON.parse(body);
      const [status, reply] = replyTo(path, request);
      made.push({ path, request, reply });
      return [status, reply];
    }
    if (path !== '/transfers') return [200, transfers().find(({ id }) => path === `/transfers/${id}`)];
    const isNow =
      Date.parse(query.get('createdSince')) < Date.now() && Date.now() < Date.parse(query.get('createdUntil'));
    if (!isNow || !query.has('balanceAccountId')) return [422, { status: 422, errorCode: '30_011' }];
    return [200, { data: transfers().filter(({ reference }) => reference === query.get('reference')), _links: {} }];
  });

  const hmac = new HmacValidator();
  return Object.assign(adyen, {
    made,
    /** A signed item of a standard notification about an effect. */
    item({ request, reply }, eventCode, fields, secret = ADYEN_SECRET) {
      const item = {
        ...{ eventCode, success: 'true', eventDate: new Date().toISOString(), amount: request.amount },
        ...{ pspReference: reply.pspReference, originalReference: reply.paymentPspReference },
        ...{ merchantAccountCode: request.merchantAccount, merchantReference: request.reference, ...fields },
      };
      return { ...item, additionalData: { hmacSignature: hmac.calculateHmac(item, secret) } };
    },
    notify: (items, live = 'false') =>
      adyen.post(
        JSON.stringify({ live, notificationItems: [items].flat().map((each) => ({ NotificationRequestItem: each })) }),
      ),
    /** Changes a transfer, and sends the balance platform's webhook, which is signed in a header. */
    update({ reply }, status, { secret = ADYEN_SECRET, environment = 'test' } = {}) {
      reply.status = status;
      const body = JSON.stringify({ type: 'balancePlatform.transfer.updated', environment, data: reply });
      return adyen.post(body, { HmacSignature: hmac.calculateHmac(body, secret), Protocol: 'HmacSHA256' });
    },
  });
}
