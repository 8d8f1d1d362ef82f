import { readFileSync, statSync } from 'node:fs';
import { expect, onTestFinished, test, vi } from 'vitest';
import { diffPolicies } from '../../src/analysis/diff.ts';
import { fixturesFor, readPolicy } from '../../src/analysis/fixture.ts';
import { progressBar } from '../../src/cli/print/policy.ts';
import { openBundle, signBundle } from '../../src/engine/releases/bundle.ts';
import { createSigningKey, publicLine, readSigningKey } from '../../src/engine/releases/keys.ts';
import { keyPair } from '../support/keys.js';
import { project, rootGrant } from '../support/project.js';
import { above, allowing, NEUTRAL, payment, signedBank, TOOLS } from './support.js';

async function diffOf({ site, tenant, releases }, policy, onProgress) {
  const candidate = readPolicy(tenant.config, site.write('next.yaml', policy));
  return diffPolicies(tenant, await releases.current(), candidate, fixturesFor(tenant.config), onProgress);
}

const NO_READS = { name: 'no-reads', verbs: ['read'], effect: 'deny' };

test('a diff puts what is newly allowed first, and its digest outlasts more calls of the same kinds', async () => {
  const bank = await signedBank();
  await bank.ship(allowing(above(1000)));
  await bank.call('balance');
  for (const amount of [10, 2000, 3000, 9000, -1]) await bank.pay(amount);
  const candidate = allowing(NO_READS, above(5000));
  const diff = await diffOf(bank, candidate);
  expect(diff).toMatchObject({
    decisions: 5,
    material: true,
    changes: [
      {
        kind: 'newly_allowed',
        tool: 'bank/pay',
        from: 'deny',
        to: 'allow',
        decisions: 2,
        rules: ['large'],
        material: true,
      },
      { kind: 'stricter', tool: 'bank/balance', decisions: 1, material: false },
    ],
    unreplayable: [{ decisions: 1 }],
  });

  await bank.pay(4000);
  expect((await diffOf(bank, candidate)).digest).toBe(diff.digest);
  expect((await diffOf(bank, allowing(NO_READS, above(5001)))).digest).not.toBe(diff.digest);
  const readsMore = await diffOf(bank, allowing(above(1000, 'deny', { when: 'args.supplier == "s-2"' })));
  expect(readsMore.unreplayable).toContainEqual({ why: expect.stringContaining('args.supplier'), decisions: 5 });
});

test('weaker terms and dropped obligations are material, and so is anything stricter at A5 and above', async () => {
  const bank = await signedBank();
  const terms = { quorum: 2, approvers: ['a', 'b'], ttl: '1h', passkey: true, exclude_principal: true };
  const asking = (approval, obligations = ['log']) =>
    allowing(above(1000, 'approval_required', { approval: { ...terms, ...approval }, obligations }));
  await bank.ship(asking());
  await bank.pay(2000);
  const kindsOf = async (policy) => (await diffOf(bank, policy)).changes.map(({ kind, material }) => [kind, material]);

  const weaker = [
    { quorum: 1 },
    { approvers: ['a', 'c'] },
    { ttl: '2h' },
    { standing: '1h' },
    { passkey: false },
    { exclude_principal: false },
  ];
  for (const approval of weaker) expect(await kindsOf(asking(approval))).toEqual([['weaker_approval', true]]);
  expect(await kindsOf(asking({}, []))).toEqual([['dropped_obligations', true]]);
  expect(await kindsOf(asking({ ttl: '1m' }))).toEqual([['stricter', true]]);
  expect(await kindsOf(allowing({ ...asking().rules[0], name: 'renamed' }))).toEqual([]);
});

test('the progress bar is drawn on a terminal, and nowhere else', async () => {
  expect(progressBar()).toBeUndefined();
  const write = vi.spyOn(process.stderr, 'write').mockReturnValue(true);
  process.stderr.isTTY = true;
  onTestFinished(() => {
    process.stderr.isTTY = undefined;
    write.mockRestore();
  });
  const bank = await signedBank();
  const refused = {
    type: 'decision',
    decisionId: 'd',
    tool: 'bank/pay',
    effect: 'deny',
    reasonCodes: [],
    policyDigest: null,
  };
  const entryAt = (index) => (index === 998 ? refused : { type: 'tool.pinned' });
  await Promise.all(Array.from({ length: 1999 }, (_, index) => bank.tenant.record(entryAt(index))));
  await diffOf(bank, allowing(), progressBar());
  expect(write.mock.calls.flat()).toEqual([expect.stringMatching(/\[#{15}-{15}\] 50% of 2000/), '\r\x1b[K']);
});

test('a plain policy file is compared with a candidate, and has nothing to release', async () => {
  const site = project({
    'procura.yaml': { policy: 'policy.yaml', services: { bank: { tools: TOOLS } } },
    'policy.yaml': allowing(above(1000)),
    'next.yaml': allowing(),
  });
  const procura = await site.open();
  await procura.grants.issue(rootGrant());
  await procura.guard('bank/pay', () => {})(payment(2000), { grant: 'root' });
  const [diff, release] = await Promise.all([
    site.cli(['policy', 'diff', 'next.yaml']),
    site.cli(['policy', 'release']),
  ]);
  expect(diff.stdout).toMatch(/^newly allowed \* +bank\/pay \(A6\) +deny > allow +0 +1 +large/m);
  expect(release).toMatchObject({ code: 2, stderr: expect.stringContaining('bundles.keys') });
});

test('signing needs passing fixtures, a trusted key, and the digest of the present diff', async () => {
  const { site, ship, trySigning, pay, call } = await signedBank();
  expect((await ship(allowing(above(1000)))).version).toBe(1);
  await call('balance');
  await pay(2000);
  expect(await trySigning(allowing(above(1000), NO_READS))).toMatchObject({ version: 2 });

  const moved = allowing(above(0, 'deny', { when: 'money.amount < 100' }));
  const { refused, diff } = await trySigning(moved, { acknowledged: ['sha256:0'] });
  expect(refused.code).toBe('CHANGE_NOT_ACKNOWLEDGED');
  await pay(10);
  const later = await trySigning(moved, { acknowledged: [diff.digest] });
  expect(later.refused.code).toBe('CHANGE_NOT_ACKNOWLEDGED');
  expect(await trySigning(moved, { acknowledged: [later.diff.digest] })).toMatchObject({ version: 3 });

  createSigningKey(site.path('other.key'));
  const key = readSigningKey(site.path('other.key'));
  await expect(trySigning(moved, { key })).rejects.toMatchObject({ reasonCodes: ['POLICY_BUNDLE_UNTRUSTED'] });
  for (const fixtures of [[], [{ ...NEUTRAL, expect: 'allow' }]]) {
    site.write('policy.test.yaml', { fixtures });
    expect((await trySigning(allowing(above(1000)))).refused.code).toBe('FIXTURES_FAILED');
  }
});

test('a key is private, is never overwritten, and is refused as a public key', async () => {
  const { site, document } = await signedBank();
  const file = site.path('signing.key');
  const before = readFileSync(file, 'utf8');
  expect(() => createSigningKey(file)).toThrow('exists already');
  expect([readFileSync(file, 'utf8'), statSync(file).mode & 0o077]).toEqual([before, 0]);
  site.write('procura.yaml', { ...document, bundles: { keys: ['signing.key'] } });
  await expect(site.open()).rejects.toThrow('not an Ed25519 public key');
});

test('--all-tenants signs and releases for each tenant, and one refusal stops no other', async () => {
  const { site, document } = await signedBank();
  site.write('public.key', `${document.bundles.keys[0]}\n`);
  site.write('procura.yaml', { ...document, tenants: 'tenants/*.yaml', bundles: { keys: 'public.key' } });
  site.write('policy.yaml', allowing());
  site.write('tenants/a.yaml', { policy: '../untested.yaml' });
  site.write('untested.yaml', allowing());
  site.write('tenants/b.yaml', '');
  const signed = await site.cli(['policy', 'sign', '--key', 'signing.key', '--all-tenants', '--json']);
  expect(signed.code).toBe(1);
  expect(signed.json).toMatchObject([
    { tenant: 'a', reasonCodes: ['FIXTURES_FAILED'] },
    { tenant: 'b', version: 1 },
    { tenant: 'default', version: 1 },
  ]);
  expect((await site.cli(['policy', 'release', '--all-tenants', '--json'])).json).toMatchObject([
    { tenant: 'a', reasonCodes: ['POLICY_BUNDLE_MISSING'] },
    { tenant: 'b', revision: 1 },
    { tenant: 'default', revision: 1 },
  ]);
});

test('a bundle opens in one spelling only', async () => {
  const { privateKey, publicKey } = keyPair('ed25519');
  const contents = { tenant: 'acme', version: 1, expiresAtMs: 0, policy: { text: '{"default":"deny"}' } };
  const jws = await signBundle(contents, privateKey);
  const open = (text) => openBundle(text, 'acme', 1, new Map([[publicLine(publicKey), publicKey]]));
  expect(await open(jws)).toMatchObject({ version: 1 });
  const spareBit = jws.slice(0, -1) + String.fromCharCode(jws.charCodeAt(jws.length - 1) + 1);
  for (const text of [`${jws} `, `${jws}==`, spareBit])
    expect(await open(text)).toMatchObject([{ code: 'POLICY_BUNDLE_INVALID' }]);
});
