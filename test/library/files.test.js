import { expect, onTestFinished, test } from 'vitest';
import { captureStderr, ending, guarded, refusalOf } from '../support/guarded.js';
import { project, rootGrant } from '../support/project.js';

const asOnWindows = (text) => `\ufeff${text.replaceAll('\n', '\r\n')}`;

const GRANT = `authority_id: root
principal: human:owner
actor: agent:worker
resources: mcp://bank/**
aars_actions: [read, transact]
expires_at: 2100-01-01T00:00:00Z
`;

test('a policy and grants with a byte-order mark, CRLF and tabs read as they look', async () => {
  const { site, procura, pay } = await guarded({
    grant: null,
    files: {
      'policy.yaml': asOnWindows(
        'default: allow\nrules:\n  - name: big\n    when: >\n      money.amount\n      > 5\n    effect: deny\n',
      ),
    },
  });
  await procura.grants.issue(
    site.write('g.yaml', asOnWindows(`${GRANT}limits:\n  budgets:\n    - { amount: 3.50, currency: eur }\n`)),
  );
  await procura.grants.issue(
    site.write('g.json', asOnWindows(JSON.stringify(rootGrant({ authority_id: 'j' }), null, '\t'))),
  );
  expect(await ending(pay({ amount: 6 }, { grant: 'j' }))).toBe('POLICY_DENIED');
  expect([await ending(pay({ amount: '3.51' })), await ending(pay({ amount: '3.5' }))]).toEqual([
    'BUDGET_EXCEEDED',
    'done',
  ]);
});

test('a time is read in the usual spellings, and refused where it could mean two', async () => {
  const { procura } = await guarded({ grant: null });
  const check = (expires_at) => procura.grants.check(rootGrant({ expires_at }));
  for (const text of [
    '2100-01-02T03:04:00Z',
    '2100-01-02 03:04 UTC',
    '2100/1/2 3:04:00z',
    '2100-01-02T05:04:00.000+02:00',
    '2100-01-01T22:04-0500',
    new Date('2100-01-02T03:04Z'),
  ]) {
    expect((await check(text)).expires_at).toBe('2100-01-02T03:04:00Z');
  }
  for (const [text, cause] of [
    ['2100-01-02', /no time of day/],
    ['2100-01-02T03:04:00', /no time zone/],
    ['01/02/2100 03:04Z', /year-month-day/],
    ['2100-02-30T00:00:00Z', /not a date that exists/],
    [4102444800, /not a date/],
  ]) {
    expect((await refusalOf(check(text))).message).toMatch(cause);
  }
});

test('a duration is read in the usual spellings, and refused where it could mean two', async () => {
  const rules = ['90m', '1h30m', '1.5 hours', 'PT1H30M', '1 hr, 30 mins', '5400s'].map((ttl, n) => ({
    name: ttl,
    when: `args.n == ${n}`,
    effect: 'approval_required',
    approval: { ttl },
  }));
  const { procura, call } = await guarded({ rules });
  for (const n of rules.keys()) {
    const { createdAt, expiresAt } = await procura.approvals.show((await call('look', { n })).approvalId);
    expect(Date.parse(expiresAt) - Date.parse(createdAt)).toBe(5_400_000);
  }
  for (const [per, cause] of [
    [30, /no unit/],
    ['1M', /minutes or months/],
    ['P1M', /no fixed length/],
    ['1 year', /no fixed length/],
    ['0s', /between/],
    ['-1h', /not a duration/],
  ]) {
    const limits = { budgets: [{ amount: 1, currency: 'EUR', per }] };
    expect((await refusalOf(procura.grants.check(rootGrant({ limits })))).message).toMatch(cause);
  }
});

test('a mistake in a grant names its file and line, and stores nothing', async () => {
  const { site, procura } = await guarded({ grant: null });
  for (const [content, message] of [
    [`${GRANT}limits:\n  cals: 5\n`, /g\.yaml:8: .*Did you mean "calls"/],
    [asOnWindows(GRANT.replace('transact', 'transcat')), /g\.yaml:5: .*Did you mean "transact"/],
    [GRANT.replace('**', 's-*'), /g\.yaml:4: resources/],
    [`${GRANT}actor: agent:again\n`, /g\.yaml:7: /],
    [`${GRANT}limits:\n  calls: 010\n`, /g\.yaml:8: 010 would be read as/],
    [GRANT.replace(/expires_at.*/, ''), /g\.yaml:1: expires_at: is required/],
    [Buffer.from(`\ufeff${GRANT}`, 'utf16le'), /save it as UTF-8/],
    ['', /g\.yaml:1: must be a mapping/],
  ]) {
    expect(await refusalOf(procura.grants.issue(site.write('g.yaml', content)))).toMatchObject({
      reasonCodes: ['GRANT_INVALID'],
      message: expect.stringMatching(message),
    });
  }
  expect(await procura.grants.list()).toEqual([]);
});

test.each([
  ['efect: deny', /policy\.yaml:4: .*Did you mean "effect"/],
  ['when: mony.amount > 1\n    effect: deny', /policy\.yaml:4: .*Did you mean "money"/],
  ['when: args.n >\n    effect: deny', /policy\.yaml:4: .*not valid CEL/],
  ['when: hints.safe\n    effect: allow', /policy\.yaml:4: .*reads hints/],
  ['effect: deny\n    unless: hints["safe"]', /policy\.yaml:5: .*reads hints/],
  ['effect: deny\n    tools: []', /policy\.yaml:5: .*could never match/],
])('a rule with %j refuses calls, and names its file and line', async (lines, message) => {
  const stderr = captureStderr();
  const { pay, effects } = await guarded({
    files: { 'policy.yaml': `default: allow\nrules:\n  - name: r\n    ${lines}\n` },
  });
  expect(await ending(pay())).toBe('POLICY_BUNDLE_INVALID');
  expect(stderr()).toMatch(message);
  expect(effects).toEqual([]);
});

test.each([
  [{ verbs: ['read'], resource: [] }, /procura\.yaml:\d+: .*Did you mean "resources"/],
  [{ verbs: ['read'], secret: ['id'], once: ['id'] }, /procura\.yaml:\d+: once would expose the secret/],
  [{ verbs: ['read'], facts: { f: { url: 'https://{host}/a' } } }, /procura\.yaml:\d+: .*fixed host/],
])('the declaration %j does not open', async (tool, message) => {
  const site = project({ 'procura.yaml': { services: { bank: { tools: { tool } } } } });
  expect((await refusalOf(site.open())).message).toMatch(message);
});

test('three working folders give the same decisions', async () => {
  const start = process.cwd();
  const { site, worker, effects } = await guarded({
    grant: null,
    tools: { read: { verbs: ['read'], resources: [{ path: 'path', base: './work' }] } },
    rules: [{ name: 'no', resources: ['./work/no'], effect: 'deny' }],
    files: { 'work/a': '', 'grants/g.yaml': GRANT.replace('mcp://bank/**', '../work/**') },
  });
  onTestFinished(() => process.chdir(start));
  for (const folder of [start, site.folder, site.path('work')]) {
    process.chdir(folder);
    const { procura, call } = await worker();
    if (folder === start) await procura.grants.issue(site.path('grants/g.yaml'));
    const results = [];
    for (const path of ['a', 'no', '../x']) results.push(await ending(call('read', { path })));
    expect(results).toEqual(['done', 'POLICY_DENIED', 'RESOURCE_NOT_ALLOWED']);
  }
  expect(effects).toEqual(Array(3).fill({ path: site.path('work/a') }));
});
