import { expect } from 'vitest';
import { moneyOf } from '../support/guarded.js';
import { project, rootGrant } from '../support/project.js';
import { credentials, serve } from '../support/served.js';

/** A served project whose service `bank` is a stand-in, with a budget of 1,000 EUR. */
export async function servedWith(stand, service, { config, files } = {}) {
  const site = project({
    'procura.yaml': { explain: true, services: { bank: { api: stand.url, ...service } }, ...config },
    ...files,
  });
  const procura = await site.open();
  const budgets = ['EUR', 'ISK'].map((currency) => ({ amount: '1000', currency }));
  await procura.grants.issue(rootGrant({ aars_actions: ['read', 'transact', 'cancel'], limits: { budgets } }));
  const server = await serve(site);
  const admin = await credentials(site);
  stand.webhookUrl = `${server.url}/webhooks/default/bank`;
  const books = async () => {
    const { spent, held } = await moneyOf(procura);
    return [Number(spent), Number(held)];
  };
  const verified = async () => {
    await procura.evidence.export(site.path('export.jsonl'));
    const key = await procura.evidence.key();
    expect(await procura.evidence.verify(site.path('export.jsonl'), { key, replay: true })).toMatchObject({
      verified: true,
    });
  };
  return { verified, site, procura, server, admin, books, token: await admin.token('root', 'bank') };
}
