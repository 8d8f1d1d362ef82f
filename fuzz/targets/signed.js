/** What is signed verifies as it was written, and in no other form. */
import assert from 'node:assert/strict';
import { createHmac, createPrivateKey, createPublicKey } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { hmacValidator } from '@adyen/api-library';
import fc from 'fast-check';
import { Webhook } from 'standardwebhooks';
import Stripe from 'stripe';
import { openBundle, signBundle } from '../../dist/engine/releases/bundle.js';
import { publicLine } from '../../dist/engine/releases/keys.js';
import { verifyFile } from '../../dist/evidence/verify.js';
import { ProcuraError } from '../../dist/index.js';
import { newSessionId, readSessionId } from '../../dist/server/mcp/sessions.js';
import { HttpError } from '../../dist/server/problem.js';
import { adyen } from '../../dist/server/providers/adyen.js';
import { standard } from '../../dist/server/providers/standard.js';
import { stripe } from '../../dist/server/providers/stripe.js';
import { isSigned } from '../../dist/server/slack.js';
import { edited, edits, pick, unlessRefused, value } from '../inputs.js';
import { evidenceIn, GRANT, NOW_MS, policyOf } from '../subjects.js';

export async function bundles() {
  // A fixed key, as PKCS #8, so that a seed gives the same bundle each time.
  const der = Buffer.from(`302e020100300506032b657004220420${'07'.repeat(32)}`, 'hex');
  const key = createPrivateKey({ key: der, format: 'der', type: 'pkcs8' });
  const policy = policyOf({ default: 'deny', rules: [{ name: 'a', effect: 'allow' }] });
  const signed = await signBundle({ tenant: 'acme', version: 2, expiresAtMs: NOW_MS, policy }, key);
  const keys = new Map([[publicLine(key), createPublicKey(key)]]);
  return {
    inputs: edits(['.', '=', '==', 'A', '-', '+', '/']),
    async check(list) {
      const given = edited(signed, list);
      const opened = await openBundle(given, 'acme', 2, keys);
      assert.equal('policy' in opened, given === signed);
      return given === signed;
    },
  };
}

const LINE_EDITS = [
  (lines) => lines,
  (lines, a) => lines.toSpliced(a, 1),
  (lines, a, b) => lines.toSpliced(a, 0, lines[b]),
  (lines, a, b) => lines.with(a, lines[b]).with(b, lines[a]),
  (lines, a, b, part) => {
    const members = JSON.parse(lines[a]);
    const keys = Object.keys(members);
    return lines.with(a, JSON.stringify({ ...members, [keys[b % keys.length]]: part }));
  },
];

/** `write` makes a file of lines, and `read` gives them back as a reader that forgives only line endings would. */
function tampered(folder, key, lines, write, read) {
  const [file, genuine] = [join(folder, 'given'), join(folder, 'genuine')];
  writeFileSync(genuine, write(lines));
  const line = fc.nat(lines.length - 1);
  return {
    inputs: fc.tuple(
      fc.nat(LINE_EDITS.length - 1),
      line,
      line,
      value,
      edits(['\\n', '=', '[', '{', '0', ',']),
      pick(false, true),
    ),
    async check([kind, a, b, part, list, replay]) {
      const bytes = Buffer.from(edited(write(LINE_EDITS[kind](lines, a, b, part)), list));
      writeFileSync(file, bytes);
      const { verified, problem } = await verifyFile(file, { key, replay });
      assert.equal(verified, read(new TextDecoder().decode(bytes)) === JSON.stringify(lines), problem);
      await verifyFile(genuine, { key, checkpoint: file }).catch((error) =>
        assert.ok(error instanceof ProcuraError, error),
      );
      return verified;
    },
  };
}

const exportedBy = (write) => async (folder) => {
  const { key, exported } = await evidenceIn(folder, write);
  const read = (text) => JSON.stringify(text.replace(/\r?\n?$/, '').split(/\r?\n/));
  return tampered(folder, key, exported.trimEnd().split('\n'), (lines) => `${lines.join('\n')}\n`, read);
};

export const exports = exportedBy();

export const parts = exportedBy((evidence, file) => evidence.export(file, { actor: GRANT.actor }));

export const archives = exportedBy(async (evidence, file) => {
  await evidence.erase({ principal: GRANT.principal, by: 'human:operator' });
  await evidence.archive(file, { before: GRANT.expires_at, by: 'human:operator' });
});

export async function receipts(folder) {
  const { key, receipt } = await evidenceIn(folder);
  const read = (text) => {
    try {
      return JSON.stringify(JSON.parse(text).receipt);
    } catch {
      return undefined;
    }
  };
  return tampered(folder, key, receipt, (lines) => JSON.stringify({ receipt: lines }, null, 2), read);
}

const SECRET = '0123456789abcdef0123456789abcdef';
const EVENT = JSON.stringify({ type: 'payment.failed', data: { object: { id: 'p1', amount: 500 } } });
const ITEM = {
  pspReference: 'P1',
  merchantAccountCode: 'Shop',
  merchantReference: 'invoice:7',
  amount: { value: 500, currency: 'EUR' },
  eventCode: 'CAPTURE',
  success: 'true',
};

const hmac = (text, encoding) => createHmac('sha256', SECRET).update(text).digest(encoding);

/** For each sender: how Procura reads a delivery, and one that the sender's own library has signed at `time`. */
const sendersAt = (time) => [
  {
    read: (delivery) => stripe.eventsIn(delivery, [SECRET]),
    body: EVENT,
    'stripe-signature': Stripe.webhooks.generateTestHeaderString({ payload: EVENT, secret: SECRET, timestamp: time }),
  },
  {
    read: (delivery) => standard.eventsIn(delivery, [SECRET], {}),
    body: EVENT,
    'webhook-id': 'm1',
    'webhook-timestamp': String(time),
    'webhook-signature': new Webhook(SECRET).sign('m1', new Date(time * 1000), EVENT),
  },
  {
    // Only some of its fields are signed, and an unsigned `live` can only make an event count for nothing.
    read: (delivery) => adyen.eventsIn(delivery, [SECRET])?.map(({ isLive, ...event }) => event),
    isSignedInside: true,
    body: JSON.stringify({
      notificationItems: [
        {
          NotificationRequestItem: {
            ...ITEM,
            additionalData: { hmacSignature: new hmacValidator().calculateHmac(ITEM, SECRET) },
          },
        },
      ],
    }),
  },
  {
    read: ({ headers, body }) => isSigned(SECRET, headers, body, time * 1000),
    body: EVENT,
    'x-slack-request-timestamp': String(time),
    'x-slack-signature': `v0=${hmac(`v0:${time}:${EVENT}`, 'hex')}`,
  },
];

/** A delivery in which one part was edited is refused, or says exactly what was signed. */
export const webhooks = () => ({
  inputs: fc.tuple(fc.nat(3), fc.nat(11), edits([',', '=', ':', '.', '0', ',t=1', ',v1=', ' v1,'])),
  check([sender, part, list]) {
    const { read, isSignedInside, ...sent } = sendersAt(Math.floor(Date.now() / 1000))[sender];
    const said = ({ body, ...headers }) => unlessRefused(HttpError, () => read({ headers, body: Buffer.from(body) }));
    const name = Object.keys(sent)[part % Object.keys(sent).length];
    const given = { ...sent, [name]: edited(sent[name], list) };
    assert.ok(said(sent));
    if (!said(given)) return false;
    assert.deepEqual(said(given), said(sent));
    assert.ok(isSignedInside || name.endsWith('signature') || given[name] === sent[name]);
    return true;
  },
});

export function sessions() {
  const keys = { conceal: (_, text) => hmac(text, 'hex') };
  const tenant = { keys, config: { tenant: 'acme' }, store: { nowMs: () => NOW_MS } };
  return {
    inputs: fc.tuple(value, edits(['.', '=', 'A']), pick('owner', 'owner', 'other')),
    check([capabilities, list, owner]) {
      const { id } = newSessionId(tenant, 'owner', { capabilities });
      const given = edited(id, list);
      const session = readSessionId(tenant, owner, given);
      assert.match(id, /^[\w.-]{1,2500}$/);
      assert.equal(session !== undefined, given === id && owner === 'owner');
      if (session?.handshake) assert.deepEqual(session.handshake.capabilities, capabilities);
      return session;
    },
  };
}
