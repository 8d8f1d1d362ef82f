import { guarded } from '../support/guarded.js';
import { credentials, serve } from '../support/served.js';

/** Serves a project, with an enforcer's way to ask it. A body that is text is sent as it is. */
export async function asking(project) {
  const { url, close } = await serve(project);
  const admin = await credentials(project);
  const key = await admin.operatorKey('app', ['enforcer']);
  const post =
    (path) =>
    async (body, headers = {}) => {
      const response = await fetch(`${url}/access/v1/${path}`, {
        method: 'POST',
        headers: { authorization: `Bearer ${key}`, 'content-type': 'application/json', ...headers },
        body: typeof body === 'string' ? body : JSON.stringify(body),
      });
      return { status: response.status, headers: response.headers, body: await response.json() };
    };
  return { url, close, key, admin, ask: post('evaluation'), askAll: post('evaluations') };
}

/** The bank of `guarded`, served. */
export async function servedBank(options) {
  const bank = await guarded(options);
  return { ...bank, ...(await asking(bank.site)) };
}

export const WORKER = { type: 'agent', id: 'agent:worker' };

export const payment = (properties = {}, supplier = 's-1') => ({
  subject: WORKER,
  action: { name: 'bank/pay', properties: { invoice: 'i-1', amount: '10.00', currency: 'EUR', ...properties } },
  resource: { type: 'supplier', id: supplier },
});

export const bearer = (credential) => ({ authorization: `Bearer ${credential}` });
