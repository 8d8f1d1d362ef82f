import { describe, expect, test } from 'vitest';
import { rootGrant } from '../support/project.js';
import { ruleFindings, SERVICES } from './setup.js';

const only = (pattern) => [expect.stringMatching(pattern)];
const PAY = { tools: ['bank/pay'] };
const BATCH = { tools: ['bank/pay_batch'] };
const ALL = {};

describe('a condition that cannot work', () => {
  test.each([
    [PAY, 'args.amout == "1"', /Did you mean "amount"/],
    [PAY, 'has(args.amout) && args.amout == "1"', /Did you mean "amount"/],
    [PAY, '"amout" in args', /Did you mean "amount"/],
    [BATCH, 'args.payee.di == "a"', /Did you mean "id"/],
    [BATCH, 'args.accont == "a"', /Did you mean "account"/],
    [BATCH, 'args.payments.exists(p, p.invoce == "a")', /Did you mean "invoice"/],
    [PAY, 'facts.suplier.status == "a"', /no such fact.*Did you mean "supplier"/],
    [PAY, 'facts.supplier.state == "a"', /outside the fact's fields.*Did you mean "status"/],
    [PAY, 'facts.supplier.bank.bic == "a"', /outside the fact's fields/],
    [{ tools: ['bank/balance'] }, 'money.amount > 1', /no money is declared/],
    [{ tools: ['bank/*'] }, 'money.amount > 1', /refuses every call of bank\/balance:/],
    [{ resources: ['mcp://bank/**'] }, 'money.amount > 1', /refuses every call of bank\/balance:/],
    [{ tools: ['files/*'] }, 'args.path.endsWith(".pem")', /refuses every call of files\/move:/],
    [{ verbs: ['transact'] }, 'args.supplier == "a"', /refuses every call of bank\/pay_batch:/],
    [PAY, 'args.amount > 5000', /always fails. Write double\(args.amount\)/],
    [PAY, 'args.amount == 5000', /never equal/],
    [PAY, 'args.amount * 2 > 1', /where it needs a number/],
    [PAY, 'money.amount > "5000"', /always fails/],
    [PAY, 'money.amount.startsWith("1")', /where it needs text/],
    [PAY, 'now > "2030-01-01"', /always fails/],
    [PAY, 'resources == "mcp://bank"', /never equal/],
    [PAY, 'has(args.speed) && args.speed == "instnt"', /Did you mean "instant"/],
    [PAY, 'has(args.speed) && args.speed in ["standard", "instnt"]', /Did you mean "instant"/],
    [PAY, 'money.currency != "eur"', /Did you mean "EUR"/],
    [ALL, '"transct" in verbs', /Did you mean "transact"/],
    [ALL, 'verbs.exists(v, v == "delet")', /Did you mean "delete"/],
    [ALL, '"privat" in seen', /which no tool has. Did you mean "private"/],
    [PAY, 'has(args.memo) && args.memo == "a"', /holds a secret of bank\/pay/],
    [BATCH, 'args.payments.exists(p, has(p.memo) && p.memo == "a")', /holds a secret/],
    [PAY, 'args.exists(key, args[key] == "a")', /holds a secret/],
    [PAY, 'money.amount', /where it needs true or false/],
    [PAY, 'money.amount + 1', /where it needs true or false/],
    [PAY, 'args.supplier && depth > 1', /where it needs true or false/],
  ])('%j %s', (selectors, when, pattern) => {
    const found = ruleFindings([{ ...selectors, when }]);
    expect(found).toEqual(only(pattern));
    expect(found).toEqual(only(/^error policy.yaml:\d+ rule "r0": /));
  });

  test('a mistake in unless has the line of unless', () => {
    expect(ruleFindings([{ tools: 'bank/pay', when: 'depth > 1', unless: 'args.amout == "1"' }])).toEqual(
      only(/^error policy.yaml:7 /),
    );
  });
});

describe('a condition that may refuse some calls', () => {
  test.each([
    [{ ...PAY, when: 'args.count > 1' }, /args.count, which is optional/],
    [{ ...PAY, when: 'has(args.speed) && args.count > 1' }, /args.count, which is optional/],
    [{ ...PAY, when: 'has(args.count) || args.count > 1' }, /args.count, which is optional/],
    [{ tools: ['bank/*'], when: 'depth > 1 && money.amount > 1' }, /can refuse calls of bank\/balance:/],
    [{ resources: ['file:///**/*.pem'], when: 'args.path != "a"' }, /can refuse calls of files\/move:/],
    [{ ...PAY, when: '"delete" in verbs' }, /holds for no call of bank\/pay/],
  ])('%j', (rule, pattern) => {
    const found = ruleFindings([rule]);
    expect(found).toEqual(only(pattern));
    expect(found).toEqual(only(/^warning/));
  });
});

describe('a sound rule', () => {
  test.each([
    [ALL, 'has(args.path) && args.path.endsWith(".pem")'],
    [ALL, 'args.path.endsWith(".pem") && has(args.path)'],
    [ALL, '"supplier" in args && args["supplier"] == "a"'],
    [ALL, '!(!has(args.path) || args.path == "a")'],
    [ALL, 'money != null && money.amount > 1'],
    [ALL, 'has(money.amount) && money.total > 1'],
    [ALL, '"transact" in verbs && money.amount > 1'],
    [ALL, 'verbs.exists(v, v == "transact") && money.amount > 1'],
    [ALL, 'has(facts.supplier) && facts.supplier.bank.iban.startsWith("DE")'],
    [ALL, '"private" in seen && actor != "agent:a" && principal.type == "human"'],
    [ALL, 'resources.exists(r, r.matches("pem$")) || size(resources) > 3'],
    [ALL, 'now > timestamp("2030-01-01T00:00:00Z") - duration("1h") && now.getHours() < 9'],
    [{ tools: ['files/*'] }, '(has(args.path) ? args.path : args.source).endsWith(".pem")'],
    [{ resources: ['mcp://bank/suppliers/*'] }, 'money.amount > 1'],
    [PAY, 'double(args.amount) > 5000 && args.invoice + "x" != "ax"'],
    [PAY, 'has(args.count) && args.count % 2 == 1'],
    [PAY, 'has(args.tags) && ("a" in args.tags || args.tags[0] == "b")'],
    [PAY, 'has(args.tags) && args.tags.filter(t, t != "").map(t, t.size()).exists_one(n, n > 1)'],
    [PAY, '!(money.currency in ["EUR", "USD"]) || args.supplier == null'],
    [PAY, 'money.amount >= 5 && money.amount <= 5'],
    [PAY, 'money.amount > 10 || money.amount < 5'],
    [PAY, 'type(args.amount) == string'],
    [BATCH, 'money.currency != "USD"'],
    [BATCH, 'args.amount.value > 1 && args.account == "a"'],
    [BATCH, 'args.payments.size() > 10 || args.payments.exists(p, p.amount.value > 1)'],
    [{ effect: 'approval_required' }, 'hints.risk > 0.5'],
  ])('%j %s', (selectors, when) => {
    expect(ruleFindings([{ ...selectors, when }])).toEqual([]);
  });

  test('when guards unless', () => {
    expect(ruleFindings([{ when: 'has(args.count)', unless: 'args.count < 5' }])).toEqual([]);
  });

  test('a tool with no schema may have any argument', () => {
    const services = { s: { tools: { t: { verbs: ['read'] } } } };
    expect(ruleFindings([{ when: 'args.a.b > 1 && "c" in args.d && args.e' }], { services })).toEqual([]);
  });
});

describe('a rule that can never match', () => {
  test.each([
    [{ tools: ['bnk/*'] }, /Did you mean "bank\/\*"/],
    [{ verbs: ['publish'] }, /no declared tool has a verb among publish/],
    [{ ...PAY, verbs: ['read'] }, /none of bank\/pay has a verb among read/],
    [{ verbs: ['delete'], effect: 'allow' }, /has all its verbs among delete/],
    [{ resources: ['mcp://bank/supplier/*'] }, /Their resources are: mcp:\/\/bank\/suppliers\/\*/],
    [{ resources: ['mcp://bank/suppliers/*/x'] }, /has a resource like/],
    [{ ...PAY, resources: ['file:///**/.env'] }, /has a resource like/],
    [{ when: false }, /when is always false/],
    [{ when: '1 > 2' }, /when is always false/],
    [{ unless: true }, /unless is always true/],
    [{ when: 'size(seen) > depth', unless: 'size( seen )>depth' }, /unless holds whenever when does/],
    [{ when: 'depth > 10', unless: 'depth > 5' }, /unless holds whenever when does/],
    [{ when: 'depth > 10 && depth < 5' }, /contradicts itself/],
    [{ when: '5 < depth && purpose == "a" && depth <= 5' }, /contradicts itself/],
    [{ when: 'purpose == "a" && purpose == "b"' }, /contradicts itself/],
    [{ when: 'purpose in ["a", "b"] && purpose != "a" && !(purpose == "b")' }, /contradicts itself/],
  ])('%j', (rule, pattern) => {
    const found = ruleFindings([rule]);
    expect(found).toEqual(only(pattern));
    expect(found).toEqual(only(/^error/));
  });

  test('one idle pattern among others is a warning', () => {
    expect(ruleFindings([{ resources: ['mcp://bank/**', 'https://example.com/**'] }])).toEqual(
      only(/^warning .*example.com/),
    );
  });

  test("a rule that a gateway's resource reads can meet is no error", () => {
    const services = { bank: { ...SERVICES.bank, command: 'node' } };
    expect(ruleFindings([{ resources: ['ledger://private/**'] }], { services })).toEqual(
      only(/^warning .*matches no tool call/),
    );
    expect(ruleFindings([{ resources: ['mcp://bank/supplier/*'] }], { services })).toEqual(only(/^error/));
  });

  test('rules and grants may name the other requests of a gateway', () => {
    const services = { bank: { ...SERVICES.bank, command: 'node' } };
    const rules = [{ tools: ['bank/resources/read'] }, { when: 'has(args.uri) && args.uri.endsWith(".pem")' }];
    const grants = [rootGrant({ limits: { tools: ['bank/prompts/get'] } })];
    expect(ruleFindings(rules, { services, grants })).toEqual([]);
  });

  test("a rule may name a server's requests, which no other rule meets", () => {
    const services = { bank: { ...SERVICES.bank, url: 'https://bank.example/mcp' } };
    const rules = [
      { tools: ['bank/*'] },
      { tools: ['bank/sampling/createMessage'], when: 'args.maxTokens > 100' },
      { tools: ['bank/elicitation/create'], when: 'args.mode == "url"' },
    ];
    expect(ruleFindings(rules, { services })).toEqual([]);
    expect(ruleFindings([{ tools: ['bank/sampling/create'] }], { services })).toEqual(only(/sampling\/createMessage/));
  });

  test('actors are held against the grants, if there are any', () => {
    const rules = [{ actors: ['agent:worker', 'agent:wroker'] }];
    expect(ruleFindings(rules)).toEqual([]);
    expect(ruleFindings(rules, { grants: [rootGrant()] })).toEqual(only(/^warning .*Did you mean "agent:worker"/));
  });
});

test('a rule may ask for a passkey, which the console presents', () => {
  expect(ruleFindings([{ effect: 'approval_required', approval: { passkey: true } }])).toEqual([]);
});

const ENDPOINT = { url: 'https://hooks.example', secret: `whsec_${'a'.repeat(32)}` };

test('an obligation needs a URL or a host', () => {
  const rules = [{ ...PAY, effect: 'allow', obligations: ['notify'] }];
  const services = { bank: { ...SERVICES.bank, command: 'node' } };
  const found = (notify, more) => ruleFindings(rules, { obligations: notify ? { notify } : {}, ...more });
  expect(found(undefined)).toEqual(only(/^error .*nothing meets the obligation "notify".* write notify: host/));
  expect(found('host')).toEqual([]);
  expect(found('host', { services })).toEqual(only(/^warning .*the gateway for bank refuses/));
  expect(found(ENDPOINT, { services })).toEqual([]);
});

test("a gateway's hints need a source", () => {
  const rules = [{ ...PAY, effect: 'approval_required', when: 'has(hints.risk) && hints.risk > 0.5' }];
  const services = { bank: { ...SERVICES.bank, url: 'https://bank.example' } };
  expect(ruleFindings(rules, { services })).toEqual(
    only(/^error .*nothing gives the gateway for bank the hint "risk"/),
  );
  for (const risk of [ENDPOINT, { hosts: 'agent:runner' }])
    expect(ruleFindings(rules, { services, hints: { risk } })).toEqual([]);
});
