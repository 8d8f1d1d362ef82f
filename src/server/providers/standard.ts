/** https://www.standardwebhooks.com, which leaves the form of a message to its sender. */
import { scalarAt } from '../../core/request/outcome.ts';
import { objectOr, valueAt } from '../../util/json.ts';
import { isRecent, isSigned, messageIn, type Scheme } from './scheme.ts';

export const standard: Scheme = {
  eventsIn({ headers, body }, secrets, { webhook }) {
    const { 'webhook-id': id, 'webhook-timestamp': time = '', 'webhook-signature': signed = '' } = headers;
    if (!id || !isRecent(String(time))) return undefined;
    const keys = secrets.map((secret) => Buffer.from(secret.replace(/^whsec_/, ''), 'base64'));
    const signatures = String(signed)
      .split(' ')
      .flatMap((each) => (each.startsWith('v1,') ? [Buffer.from(each.slice(3), 'base64')] : []));
    if (!isSigned(Buffer.concat([Buffer.from(`${id}.${time}.`), body]), keys, signatures)) return undefined;

    const message = messageIn(body);
    const { payment: at = ['data'], field, reference, idempotency_key: key } = webhook ?? {};
    const payment = objectOr(valueAt(message, at));
    return [
      {
        kind: message.type,
        payment,
        word: field && (scalarAt(message, field) ?? ''),
        reference: reference && (scalarAt(message, reference) ?? ''),
        idempotencyKey: scalarAt(message, key),
        args: payment,
      },
    ];
  },

  receipt: '{"received":true}',
};
