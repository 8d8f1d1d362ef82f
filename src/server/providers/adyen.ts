/** https://docs.adyen.com/development-resources/webhooks/verify-hmac-signatures */
import type { ProviderEvent } from '../../engine/providers/events.ts';
import { expand } from '../../util/env.ts';
import { type Json, type JsonObject, listOr, objectOr, stringOf, valueAt } from '../../util/json.ts';
import { isSigned, messageIn, type Scheme } from './scheme.ts';

const MAX_ITEMS = 100;

/** All that the signature of a standard notification covers, in its order. Nothing else of it is read. */
const SIGNED = [
  ...['pspReference', 'originalReference', 'merchantAccountCode', 'merchantReference'],
  ...['amount.value', 'amount.currency', 'eventCode', 'success'],
];

/** The events that say whether the request with their `pspReference` succeeded. */
const RESULTS = ['AUTHORISATION', 'CAPTURE', 'REFUND', 'REFUND_WITH_DATA', 'PAYOUT_THIRDPARTY'];

/** The events that undo an earlier result, and where they have its reference. */
const UNDOINGS = new Map<string, [kind: string, reference: 'own' | 'original']>([
  ['CANCELLATION', ['AUTHORISATION', 'original']],
  ['TECHNICAL_CANCEL', ['AUTHORISATION', 'original']],
  ['OFFER_CLOSED', ['AUTHORISATION', 'own']],
  ['CAPTURE_FAILED', ['CAPTURE', 'own']],
  ['REFUND_FAILED', ['REFUND', 'own']],
  ['REFUNDED_REVERSED', ['REFUND', 'own']],
  ['PAYOUT_DECLINE', ['PAYOUT_THIRDPARTY', 'original']],
  ['PAYOUT_EXPIRE', ['PAYOUT_THIRDPARTY', 'original']],
  ['PAIDOUT_REVERSED', ['PAYOUT_THIRDPARTY', 'original']],
]);

export const adyen: Scheme = {
  eventsIn({ headers: { hmacsignature }, body }, secrets) {
    const keys = secrets.map((hex) => Buffer.from(hex, 'hex'));
    if (hmacsignature !== undefined)
      return isSigned(body, keys, [bytesOf(hmacsignature)]) ? transferIn(messageIn(body)) : undefined;

    // A standard notification has its signatures inside, so it must be parsed first.
    const { notificationItems, live } = messageIn(body);
    const items = listOr(notificationItems).map((each) => valueAt(each, ['NotificationRequestItem']));
    if (items.length === 0 || items.length > MAX_ITEMS) return undefined;
    const signed = items.map((item) => signedFields(item, keys));
    if (!signed.every((fields) => fields !== undefined)) return undefined;
    // No signature covers `live`, so it only ever makes an event count for nothing.
    const isLive = live === undefined ? undefined : stringOf(live) === 'true';
    return signed.flatMap(resultIn).map((event) => ({ ...event, isLive }));
  },

  isLive({ api = '' }) {
    const mode = /^https:\/\/[^/]*-(live|test)\.adyen(payments)?\.com(\/|$)/.exec(expand(api))?.[1];
    return mode === undefined ? undefined : mode === 'live';
  },

  receipt: '[accepted]',
};

const bytesOf = (signature: unknown): Buffer => Buffer.from(typeof signature === 'string' ? signature : '', 'base64');

function signedFields(item: Json | undefined, keys: readonly Buffer[]): string[] | undefined {
  const values = SIGNED.map((path) => valueAt(item, path.split('.')) ?? '');
  if (values.some((value) => typeof value === 'object')) return undefined;
  const fields = values.map(String);
  // Colons are not escaped. With one in any other field, a signature would also fit the same text cut in other places.
  if (fields.some((field, index) => field.includes(':') && SIGNED[index] !== 'merchantReference')) return undefined;
  const signature = bytesOf(valueAt(item, ['additionalData', 'hmacSignature']));
  return isSigned(fields.join(':'), keys, [signature]) ? fields : undefined;
}

function resultIn(fields: readonly string[]): ProviderEvent[] {
  const [own = '', original = '', merchantAccount = '', reference = '', value = '', currency = '', code = ''] = fields;
  const succeeded = fields.at(-1) === 'true';
  const args = { merchantAccount, reference, paymentPspReference: original, amount: { value, currency } };
  const about = { payment: {}, account: merchantAccount };
  if (RESULTS.includes(code))
    return [{ ...about, kind: code, state: succeeded ? 'done' : 'failed', reference: own, args }];
  const [kind, where] = UNDOINGS.get(code) ?? [];
  if (!kind || !succeeded) return [];
  // The reference and the amount of a modification are its own, and not those of the payment.
  if (where === 'original') return [{ ...about, kind, state: 'failed', reference: original || own }];
  return [{ ...about, kind, state: 'failed', reference: own, args }];
}

function transferIn({ type, data, environment }: JsonObject): ProviderEvent[] {
  if (!stringOf(type).startsWith('balancePlatform.transfer.')) return [];
  const payment = objectOr(data);
  // A transfer between two balance accounts is told twice, under two ids and one reference.
  const args = payment.direction === 'incoming' ? undefined : payment;
  return [{ kind: 'transfer', payment, args, isLive: environment === undefined ? undefined : environment === 'live' }];
}
