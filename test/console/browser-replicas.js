import { describe, expect, inject, onTestFinished } from 'vitest';
import { balancer } from '../support/balancer.js';
import { createDatabase, hasPostgres } from '../support/postgres.js';
import { project, records, rootGrant } from '../support/project.js';
import { serveProcess } from '../support/served.js';
import { newProfile, press, sees, submit, test, turnTo } from './browser-site.js';
import { startProvider } from './oidc.js';

/** A tenant whose agent has asked to pay one invoice. Every tenant's grant has the same id. */
async function asking(files, tenant, invoice) {
  const procura = await files.open({ tenant });
  await procura.grants.issue(rootGrant({ actor: `agent:${tenant}-clerk` }));
  const paid = [];
  const pay = () => procura.guard('bank/pay', (args) => paid.push(args.invoice))({ invoice }, { grant: 'root' });
  return { procura, paid, pay, ...(await pay()) };
}

describe.runIf(hasPostgres)('on PostgreSQL, with each request going to the other of two replicas', () => {
  test('one login answers in two tenants, which see nothing of each other, and outlasts a replica', async () => {
    const provider = await startProvider({ cfo: { groups: ['finance'] } });
    onTestFinished(() => provider.close());
    const { url, targets } = await balancer();
    const origin = url.replace('127.0.0.1', 'localhost');
    provider.admit(origin);
    const access = [{ groups: 'finance', tenants: ['acme', 'globex'], roles: ['approver', 'auditor'] }];
    const files = project({
      'procura.yaml': {
        store: createDatabase(inject('cluster')),
        tenant: 'acme',
        serve: { url: origin },
        console: { oidc: provider.oidc, access },
        services: { bank: { tools: { pay: { verbs: ['transact'], once: ['invoice'] } } } },
        policy: { default: 'allow', rules: [{ name: 'ask', tools: 'bank/pay', effect: 'approval_required' }] },
      },
    });
    const acme = await asking(files, 'acme', 'ANVIL-1');
    const globex = await asking(files, 'globex', 'GIZMO-1');
    const initech = await asking(files, 'initech', 'STAPLER-1');
    const replicas = await Promise.all([serveProcess(files), serveProcess(files)]);
    targets.push(...replicas.map((replica) => replica.url));

    const page = await (await newProfile()).newPage();
    async function showsOnly(own, others) {
      for (const name of ['Grants', 'Activity', 'Approvals']) {
        await turnTo(page, name);
        await page.getByRole('heading', { level: 1, name }).waitFor();
        await sees(page.getByRole('main'), own);
        expect(await page.content()).not.toMatch(others);
      }
    }
    await page.goto(acme.approvalUrl);
    await page.getByRole('link', { name: 'Log in with single sign-on' }).click();
    await page.getByLabel('Account').fill('cfo');
    await press(page, 'Log in');
    await sees(page, 'ANVIL-1');
    const tenants = page.getByLabel('Tenant');
    expect(await tenants.getByRole('option').allTextContents()).toEqual(['acme', 'globex']);
    await showsOnly('acme-clerk', /GIZMO|globex-clerk|STAPLER/);

    const second = await page.context().newPage();
    await second.goto(acme.approvalUrl);
    await sees(second, 'ANVIL-1');
    await tenants.selectOption('globex');
    await sees(page, 'GIZMO-1');
    await showsOnly('globex-clerk', /ANVIL|acme-clerk|STAPLER/);

    // The switch in the other tab has not moved this one.
    await press(second, 'Approve');
    await sees(second, 'Request approved');
    expect((await acme.pay()).status).toBe('done');
    expect((await globex.pay()).status).toBe('approval_required');
    await second.goto(`${origin}/console/approvals/${globex.approvalId}?tenant=acme`);
    await sees(second, 'This cannot be shown');
    await second.goto(initech.approvalUrl);
    await sees(second, 'The console cannot open');
    expect(await second.content()).not.toMatch(/STAPLER|initech-clerk/);
    await second.close();

    replicas[0].child.kill('SIGKILL');
    await replicas[0].exited;
    await page.goto(globex.approvalUrl);
    await press(page, 'Reject');
    await submit(page, 'Reject', { Note: 'Not ordered.' });
    await sees(page, 'Request rejected');
    expect((await globex.pay()).status).toBe('denied');

    const answers = async ({ procura }) =>
      (await records(procura))
        .filter(({ by }) => by === 'human:cfo')
        .map(({ type }) => type)
        .filter((type) => type.startsWith('approval.'));
    expect(await Promise.all([acme, globex, initech].map(answers))).toEqual([
      ['approval.approved'],
      ['approval.rejected'],
      [],
    ]);
    expect([acme.paid, globex.paid, initech.paid]).toEqual([['ANVIL-1'], [], []]);
  });
});
