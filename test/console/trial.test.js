/** What the page "What if?" is told, for the calls that are hardest to put back together. */
import { expect, onTestFinished, test } from 'vitest';
import { under } from '../../src/core/policy/layers.ts';
import { loadConfig } from '../../src/deployment/config/config.ts';
import { policySource } from '../../src/deployment/policy.ts';
import { openTenant } from '../../src/deployment/tenant.ts';
import { Engine } from '../../src/engine/engine.ts';
import { rulesPage } from '../../src/server/views/rules.ts';
import { trialBody, trialForm, trialResult } from '../../src/server/views/trial.ts';
import { quickProject, rootGrant } from '../support/project.js';

const TOOLS = {
  batch: {
    verbs: ['transact'],
    each: 'payments',
    resources: ['mcp://bank/suppliers/{to.id}'],
    money: { amount: 'cents', currency: 'currency', unit: 'minor' },
    facts: { supplier: { function: 'supplier' } },
  },
  invoice: { verbs: ['read'], resources: ['mcp://bank/invoices/no-{number}'] },
  notify: { verbs: ['communicate'], secret: ['token'] },
};

const RULES = [
  { name: 'closed', verbs: 'transact', when: '!facts.supplier.open || money.amount > 100', effect: 'deny' },
  { name: 'debug', tools: 'bank/notify', when: 'args.url.contains("debug")', effect: 'deny' },
];

async function bank() {
  const files = quickProject({
    'procura.yaml': { policy: { default: 'allow', rules: RULES }, services: { bank: { tools: TOOLS } } },
  });
  const asked = [];
  const host = { facts: { supplier: ({ to }) => ({ open: asked.push(to.id) > 0 }) } };
  const procura = await files.open(host);
  await procura.grants.issue(
    rootGrant({ resources: ['mcp://bank/**'], aars_actions: ['read', 'transact', 'communicate'] }),
  );
  const engine = new Engine(await openTenant(loadConfig(files.path('procura.yaml'))), host);
  onTestFinished(() => engine.drain(0).then(() => engine.tenant.store.close()));

  async function recorded(name, given) {
    const { decisionId: decision } = await procura.guard(`bank/${name}`, () => {})(given, { grant: 'root' });

    const { grant, tool, args, facts } = (await trialForm(engine.tenant, { decision })).recorded;
    async function replay(changes) {
      const { answers } = await trialResult(
        engine,
        trialBody.parse({ decision, grant, tool, args, facts, ...changes }),
      );
      return answers[0].verdict ?? answers[0].open;
    }
    return { args, replay };
  }
  return { procura, engine, asked, recorded };
}

test('a batch comes back item by item, under its grant as it was, and nobody is asked for its facts', async () => {
  const { procura, asked, recorded } = await bank();
  const payments = [5000, 10_001].map((cents, at) => ({ to: { id: `s ${at}` }, cents, currency: 'EUR' }));
  const { args, replay } = await recorded('batch', { payments });
  await procura.grants.revoke('root');
  expect(JSON.parse(args)).toEqual({ payments });
  expect(await replay()).toMatchObject({ kind: 'deny', why: [{ parts: [{ item: 2 }] }] });
  const smaller = args.replace('10001', '10000');
  expect(await replay({ args: smaller })).toMatchObject({ kind: 'allow' });
  expect(await replay({ args: smaller, facts: '{"supplier": {"open": false}}' })).toMatchObject({ kind: 'deny' });
  expect(await replay({ facts: '' })).toMatchObject({ needsFacts: true });
  expect(await replay({ args: smaller, facts: '', now: true })).toMatchObject({
    meaning: expect.stringMatching(/revoked/),
  });
  expect(asked).toHaveLength(2);
});

test('what the record hid, or cannot give back for sure, is asked for', async () => {
  const { recorded } = await bank();
  const invoice = await recorded('invoice', { number: '7' });
  expect([invoice.args, (await invoice.replay()).kind]).toEqual(['{}', 'allow']);
  expect(await invoice.replay({ args: '{"note": 1}' })).toEqual({ needs: ['number'] });

  const notice = await recorded('notify', { url: 'https://hooks.example/?debug=1', token: 'hunter2' });
  expect(notice.args).not.toMatch(/debug|hunter2/);
  expect(await notice.replay()).toMatchObject({ needs: ['url'] });
  expect(await notice.replay({ args: '{"url": "https://hooks.example/?debug=2"}' })).toMatchObject({ kind: 'deny' });
});

test("a tenant's own rules are listed with the platform's", async () => {
  const { engine } = await bank();
  const own = policySource({ default: 'deny', rules: [{ name: 'own', effect: 'allow' }] }, '/').current();
  const both = under(engine.policies.source.current(), own, []);
  const page = await rulesPage(engine.tenant, { current: () => both }, { version: both.digest, page: 1 });
  expect(page).toMatchObject({ default: 'deny', rules: [{ verbs: ['transact'] }, { name: 'debug' }, { name: 'own' }] });
});
