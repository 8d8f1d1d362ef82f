import { decodeJwt } from 'jose';
import { expect, test } from 'vitest';
import { codeOf, gate } from '../support/guarded.js';
import { BUYER, inspected, LEVELS, SELLER, sellersGrant } from '../support/inspected.js';
import { records } from '../support/project.js';

const item = (name, principal, scope, context) => ({ name, principal, scope, context, value: `${name} value` });
const shown = (name) => [{ provider: 'memory', name, value: `${name} value` }];

const MEMORY = [
  item('draft', BUYER, 'session', 'run'),
  item('folder', BUYER, 'root', 'run'),
  item('signature', BUYER, 'persistent'),
  item('yesterday', BUYER, 'session', 'earlier'),
  item('scratch', BUYER),
  ...[SELLER, undefined].flatMap((principal) =>
    ['session', 'root', 'persistent', undefined].map((scope) => item('HIDDEN-state', principal, scope, 'run')),
  ),
];

/** Everything that no level may show to `mail` has HIDDEN in it. */
async function busyAgent() {
  const world = await inspected({
    grant: {
      resources: ['mcp://mail/buyer/**', 'mcp://mail/send', 'mcp://bank/HIDDEN-payee'],
      metadata: { a: 'HIDDEN' },
    },
    mail: { tools: { send: { verbs: ['communicate'], secret: ['token'], facts: { to: { function: 'to' } } } } },
    rules: [
      {
        name: 'HIDDEN-rule',
        tools: ['mail/send'],
        when: 'args.to == "" || facts.to.kind == "" || hints.risk == ""',
        effect: 'approval_required',
      },
    ],
    host: { facts: { to: () => ({ kind: 'HIDDEN-fact' }) }, state: { memory: () => MEMORY } },
  });
  const { procura, call } = world;
  await procura.grants.issue(sellersGrant());
  for (const [parent, id] of [
    ['buyer', 'agent'],
    ['buyer', 'HIDDEN-sibling'],
    ['agent', 'HIDDEN-child'],
  ]) {
    const delegation = { redelegation: parent === 'buyer' };
    await procura.grants.delegate(parent, { authority_id: id, actor: `subagent:${id}`, delegation });
  }
  const as = (grant) => ({ grant, context: 'run', hints: { risk: 'HIDDEN-hint' } });
  const own = [
    await call('mail/read', { box: 'buyer', folder: 'inbox' }, as('agent')),
    await call('mail/send', { to: 'HIDDEN-argument', token: 'HIDDEN-secret' }, as('agent')),
    await call('mail/read', { box: 'seller', folder: 'HIDDEN-refused' }, as('agent')),
    await call('mail/HIDDEN-tool', {}, as('agent')),
  ];
  const others = [
    await call('bank/pay', { payee: 'HIDDEN-payee' }, as('agent')),
    await call('mail/read', { box: 'seller', folder: 'HIDDEN' }, { grant: 'seller' }),
  ];
  for (const grant of ['buyer', 'HIDDEN-sibling', 'HIDDEN-child'])
    others.push(await call('mail/read', { box: 'buyer', folder: 'HIDDEN' }, as(grant)));
  expect(own.map(({ status }) => status)).toEqual(['done', 'done', 'denied', 'denied']);
  expect(others.map(({ status }) => status)).toEqual(Array(5).fill('done'));
  return { ...world, own: own.map(({ decisionId }) => decisionId), others };
}

const time = expect.any(String);

/** What each level adds. */
function additions([read, send, refused, madeUp]) {
  const receipt = (decisionId, tool, resource) => ({
    decisionId,
    time,
    tool,
    resources: [resource],
    money: [],
    requestDigest: expect.stringMatching(/^sha256:/),
    outcome: 'committed',
  });
  const ran = (decisionId, tool) => [
    { time, type: 'decision', decisionId, tool, effect: 'allow', reasonCodes: [] },
    { time, type: 'transition', decisionId, tool, state: 'dispatched' },
    { time, type: 'transition', decisionId, tool, state: 'committed' },
  ];
  const denial = { time, type: 'decision', effect: 'deny' };
  const log = [
    ...ran(read, 'mail/read'),
    ...ran(send, 'mail/send'),
    { ...denial, decisionId: refused, tool: 'mail/read', reasonCodes: ['RESOURCE_NOT_ALLOWED'] },
    { ...denial, decisionId: madeUp, reasonCodes: ['TOOL_NOT_DECLARED'] },
  ];
  return [
    { identity: { actor: 'subagent:agent', principal: BUYER, issuer: 'urn:procura:tenant:default' } },
    {
      capabilities: {
        verbs: ['read', 'communicate'],
        tools: ['mail/read', 'mail/send'],
        resources: ['mcp://mail/buyer/**', 'mcp://mail/send'],
      },
    },
    {
      receipts: {
        entries: [receipt(read, 'mail/read', 'mcp://mail/buyer/inbox'), receipt(send, 'mail/send', 'mcp://mail/send')],
        complete: true,
      },
    },
    { log: { entries: log, complete: true } },
    {
      context: {
        name: 'run',
        labels: ['private'],
        roots: shown('folder'),
        state: shown('draft'),
        providers: ['memory'],
      },
    },
    { persistentState: shown('signature') },
    { otherContexts: shown('yesterday') },
    { remainingState: shown('scratch') },
  ];
}

test.each(LEVELS)('%s discloses its content and that of the levels below, and nothing else', async (level) => {
  const { inspect, own, others } = await busyAgent();
  const { jws, ...disclosure } = (await inspect(level, { grant: 'agent', context: 'run' })).disclosure;
  expect(disclosure).toMatchObject({ level, service: 'mail', grant: 'agent' });
  expect(disclosure.content).toEqual(Object.assign({}, ...additions(own).slice(0, LEVELS.indexOf(level) + 1)));
  expect(decodeJwt(jws)).toEqual(disclosure);
  const absent = ['HIDDEN', 'bank', 'seller', 'transact', 'purge', ...others.map(({ decisionId }) => decisionId)];
  if (level < 'I4') absent.push('private', '"run"');
  expect(absent.filter((text) => JSON.stringify(disclosure).includes(text))).toEqual([]);
});

test('above the lowest ceiling of the chain there is a refusal with the alternatives, and no lower level in its place', async () => {
  let asked = 0;
  const { procura, inspect } = await inspected({
    grant: { assurance: { alternative_assurance: ['signed_receipt', 'third_party_audit', 'human_confirmation'] } },
    host: { state: { memory: () => [asked++] } },
  });
  const { grants } = procura;
  const assurance = { alternative_assurance: ['signed_receipt', 'third_party_audit'] };
  await grants.delegate('buyer', {
    authority_id: 'middle',
    actor: 'm',
    inspection: { ceiling: 'I2' },
    assurance,
    delegation: { redelegation: true },
  });
  await grants.delegate('middle', { authority_id: 'leaf', actor: 'l' });
  expect(await codeOf(grants.delegate('middle', { actor: 'l', inspection: { ceiling: 'I3' } }))).toBe(
    'CHILD_WIDENS_INSPECTION',
  );

  for (const level of LEVELS.slice(3)) {
    expect(await inspect(level, { grant: 'leaf' })).toEqual({
      status: 'denied',
      reasonCodes: ['INSPECTION_CEILING_EXCEEDED'],
      message: expect.not.stringContaining('middle'),
      ceiling: 'I2',
      alternatives: assurance.alternative_assurance,
    });
  }
  expect((await inspect('I2', { grant: 'leaf' })).disclosure.level).toBe('I2');
  expect((await inspect('I3')).status).toBe('disclosed');
  expect(asked).toBe(0);
});

test('each demand is evidence, and its content is not', async () => {
  const { procura, inspect } = await inspected({
    grant: { inspection: { ceiling: 'I5' } },
    host: { state: { memory: () => MEMORY } },
  });
  const { disclosureId } = (await inspect('I5', { by: 'service:mail', purpose: 'abuse' })).disclosure;
  await inspect('I6');
  const foreign = await inspect('I0', { service: 'weather' });
  expect(foreign).toEqual(await inspect('I0', { grant: 'missing' }));

  const log = (await records(procura)).slice(1);
  const refused = (code) => ({ type: 'inspection.refused', reasonCodes: [code] });
  expect(log).toMatchObject([
    {
      type: 'inspection.granted',
      grant: 'buyer',
      principal: BUYER,
      service: 'mail',
      level: 'I5',
      ceiling: 'I5',
      by: 'service:mail',
      purpose: 'abuse',
      disclosure: disclosureId,
    },
    { ...refused('INSPECTION_CEILING_EXCEEDED'), level: 'I6' },
    { ...refused('GRANT_NOT_FOUND'), service: 'weather' },
    { ...refused('GRANT_NOT_FOUND'), grant: 'missing' },
  ]);
  expect(JSON.stringify(log)).not.toContain('signature');
  const { entries } = (await inspect('I3')).disclosure.content.log;
  expect(entries.map(({ level }) => level)).toEqual(['I5', 'I6']);
});

test("a disclosure has the last grant's terms, and is refused for another purpose", async () => {
  const inspection = { retention: '7d', redisclosure: true, training_use: true, purpose: 'abuse' };
  const { procura, inspect } = await inspected({ grant: { inspection } });
  const stricter = { retention: '1h', redisclosure: false, training_use: false };
  await procura.grants.delegate('buyer', { authority_id: 'child', actor: 'c', inspection: stricter });
  for (const [grant, hours, mayShare] of [
    ['buyer', 168, true],
    ['child', 1, false],
  ]) {
    const { terms, issuedAt } = (await inspect('I0', { grant })).disclosure;
    expect(terms).toMatchObject({ redisclosure: mayShare, trainingUse: mayShare, purpose: 'abuse' });
    expect(Date.parse(terms.retainUntil) - Date.parse(issuedAt)).toBe(hours * 3_600_000);
  }
  expect((await inspect('I0', { purpose: 'marketing' })).reasonCodes).toEqual(['PURPOSE_NOT_ALLOWED']);
});

test('a call that was allowed and then stopped has no receipt', async () => {
  const pause = gate();
  const { call, inspect, effects } = await inspected({
    rules: [{ name: 'scan', tools: ['mail/read'], effect: 'allow', obligations: ['scan'] }],
    host: { obligations: { scan: pause.wait } },
  });
  const receipts = async () => (await inspect('I2')).disclosure.content.receipts.entries;
  const outcome = call('mail/read', { box: 'buyer', folder: 'kept-back' });
  await pause.reached;
  expect(await receipts()).toEqual([]);
  pause.fail(new Error('it must not leave'));
  expect((await outcome).reasonCodes).toEqual(['OBLIGATION_FAILED']);
  expect([await receipts(), effects]).toEqual([[], []]);
});

test('a batch of which one item was reversed is not called reversed', async () => {
  const money = { amount: 'amount', currency: { const: 'EUR' } };
  const { site, call, inspect, procura } = await inspected({
    mail: { tools: { stamps: { verbs: ['transact'], each: 'items', resources: ['mcp://mail/send'], money } } },
    grant: { limits: { budgets: [{ amount: '10', currency: 'EUR' }] } },
  });
  const { decisionId } = await call('mail/stamps', { items: [{ amount: '1' }, { amount: '2' }] });
  const outcomeAfter = async (items) => {
    await procura.payments.reverse(decisionId, { items, reason: 'It came back.' });
    const { outcome } = (await inspect('I2')).disclosure.content.receipts.entries[0];
    site.write('receipt.json', JSON.stringify(await procura.evidence.receipt(decisionId)));
    const verified = await procura.evidence.verify(site.path('receipt.json'), { key: await procura.evidence.key() });
    expect(verified.call.outcome).toBe(outcome);
    return outcome;
  };
  expect([await outcomeAfter([2]), await outcomeAfter([1])]).toEqual(['committed', 'reversed']);
});

test('the log has nothing from before the grant was issued', async () => {
  const { procura, call, inspect } = await inspected();
  await call('mail/send', {}, { grant: 'seller', actor: 'agent:stranger' });
  await procura.grants.issue(sellersGrant());
  expect((await inspect('I3', { grant: 'seller' })).disclosure.content.log.entries).toEqual([]);
});

test('a provider that fails refuses the whole level, and its error goes nowhere', async () => {
  let provide;
  const { procura, inspect } = await inspected({ host: { state: { sound: () => MEMORY, broken: () => provide() } } });
  const error = new Error('HIDDEN-error');
  const failures = [
    () => Promise.reject(error),
    () => undefined,
    () => [{ ...item('code', BUYER, 'persistent'), value: () => 'HIDDEN' }],
    function* () {
      yield item('half', BUYER, 'persistent');
      throw error;
    },
  ];
  for (provide of failures) {
    expect(await inspect('I5')).toEqual({
      status: 'unavailable',
      reasonCodes: ['STATE_UNAVAILABLE'],
      message: expect.not.stringContaining('HIDDEN'),
    });
  }
  const log = (await records(procura)).slice(1);
  expect(log.map(({ type }) => type)).toEqual(failures.map(() => 'inspection.refused'));
  expect(JSON.stringify(log)).not.toContain('HIDDEN');
  expect((await inspect('I3')).status).toBe('disclosed');
});

test('a grant that is revoked while its state is gathered discloses nothing', async () => {
  const pause = gate();
  const { procura, inspect } = await inspected({ host: { state: { memory: pause.wait } } });
  const answer = inspect('I7');
  await pause.reached;
  await procura.grants.revoke('buyer');
  pause.open(MEMORY);
  expect(await answer).toEqual({ status: 'denied', reasonCodes: ['GRANT_REVOKED'], message: expect.any(String) });
});

test('a demand that is not well formed is an error', async () => {
  const { inspect } = await inspected();
  for (const demand of [
    inspect('I8'),
    inspect(undefined),
    inspect('I0', { service: 'mial' }),
    inspect('I4', { context: '' }),
  ].map(codeOf))
    expect(await demand).toBe('ARGUMENTS_INVALID');
});

test('the CLI prints a disclosure, or a refusal with the status 1', async () => {
  const { site, procura, inspect } = await inspected({ grant: { inspection: { ceiling: 'I2' } } });
  const ask = (level) => site.cli(['inspect', 'buyer', '--service', 'mail', '--level', level, '--json']);
  const [within, above, keys] = await Promise.all([ask('I1'), ask('I3'), site.cli(['keys', 'public'])]);
  expect([within.code, within.json.content]).toEqual([0, (await inspect('I1')).disclosure.content]);
  expect(above).toMatchObject({
    code: 1,
    json: { reasonCodes: ['INSPECTION_CEILING_EXCEEDED'], ceiling: 'I2', alternatives: [] },
  });
  expect(keys.json).toEqual(await procura.publicKeys());
});
