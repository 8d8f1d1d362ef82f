/** https://docs.stripe.com/webhooks#verify-manually */
import { scalarAt } from '../../core/request/outcome.ts';
import { headerOf } from '../../engine/providers/events.ts';
import { objectOr, stringOf, valueAt } from '../../util/json.ts';
import { isRecent, isSigned, messageIn, type Scheme } from './scheme.ts';

export const stripe: Scheme = {
  eventsIn({ headers, body }, secrets) {
    const parts = String(headers['stripe-signature'])
      .split(',')
      .map((part) => part.trim().split('='));
    const named = (wanted: string) => parts.flatMap(([name, value = '']) => (name === wanted ? [value] : []));
    const [time = ''] = named('t');
    if (!isRecent(time)) return undefined;
    const keys = secrets.map((secret) => Buffer.from(secret));
    const signatures = named('v1').map((hex) => Buffer.from(hex, 'hex'));
    if (!isSigned(Buffer.concat([Buffer.from(`${time}.`), body]), keys, signatures)) return undefined;

    const event = messageIn(body);
    const { type, livemode } = event;
    const payment = objectOr(valueAt(event, ['data', 'object']));
    const idempotencyKey = scalarAt(event, ['request', 'idempotency_key']);
    // If the request that made it had a key, only that says whose it was.
    const isNamed = idempotencyKey !== undefined && stringOf(type).endsWith('.created');
    return [
      {
        kind: payment.object,
        payment,
        idempotencyKey,
        args: isNamed ? undefined : payment,
        account: scalarAt(event, ['account']),
        isLive: typeof livemode === 'boolean' ? livemode : undefined,
      },
    ];
  },

  isLive(service) {
    const mode = /\b[sr]k_(live|test)_/.exec(headerOf(service, 'authorization') ?? '')?.[1];
    return mode === undefined ? undefined : mode === 'live';
  },

  receipt: '{"received":true}',
};
