/** What operators and servers write: schemas, conditions, statements and policies. */
import assert from 'node:assert/strict';
import Ajv from 'ajv/dist/2020.js';
import fc from 'fast-check';
import { stringify as toYaml } from 'yaml';
import { narrow } from '../../dist/core/grants/narrow.js';
import { childDraft } from '../../dist/core/grants/statement.js';
import { policyOfText } from '../../dist/core/policy/layers.js';
import { loadPolicy } from '../../dist/deployment/policy.js';
import { readDraft } from '../../dist/engine/admin/draft.js';
import { ProcuraError } from '../../dist/index.js';
import { validateArguments } from '../../dist/resolve/schema.js';
import { textSource } from '../../dist/util/document.js';
import { canonical } from '../../dist/util/json.js';
import { grafted, mutated, pick, unlessRefused, value } from '../inputs.js';
import { CONFIG, caller, GRANT, linkFor, NOW_MS, rootOf } from '../subjects.js';

const YAML_TOKENS = [
  '&a ',
  '*a',
  '&a [*a]',
  '<<: ',
  '!!set ',
  '!!binary ',
  '? ',
  ': ',
  '- ',
  '[',
  '{',
  '#',
  '---\n',
  '|',
];
const asFile = (document) =>
  mutated(
    fc.tuple(document, pick(toYaml, JSON.stringify)).map(([each, write]) => write(each)),
    YAML_TOKENS,
  );

export function schemas() {
  const schema = {
    type: 'object',
    properties: { a: { $ref: '#/$defs/a' }, b: { pattern: '^(?!b)', enum: ['a', 1, [0]] } },
    $defs: { a: { anyOf: [{ type: 'string', pattern: '^a*$' }, { items: { $ref: '#/$defs/a' } }] } },
  };
  const unique = { properties: { a: { uniqueItems: true } } };
  const model = new Ajv({ strict: false }).compile(unique);
  const item = pick(0, 1, '1', null, 'null', [], {}, [1], [[1]], { a: 1, b: 2 }, { b: 2, a: 1 }, { a: '1', b: 2 });
  const fits = (given, args) =>
    unlessRefused(ProcuraError, () => validateArguments(given, args, []).length === 0) ?? false;
  return {
    inputs: fc.tuple(
      grafted(schema, fc.oneof(value, pick({ $ref: '#' }, '#/$defs/a', '#/properties/a', '(', { uniqueItems: true }))),
      fc.record({ a: value, b: value }, { requiredKeys: [] }),
      fc.array(item, { maxLength: 4 }),
    ),
    check([given, args, items]) {
      assert.equal(fits(unique, { a: items }), model({ a: items }));
      return fits(given, args);
    },
  };
}

const MODELS = {
  'args.a.all(x, x in args.b)': ({ a, b }) => a.every((x) => b.includes(x)),
  'args.a.exists_one(x, x > 1)': ({ a }) => a.filter((x) => x > 1).length === 1,
  'args.a.map(x, x + 1) == args.b': ({ a, b }) => a.map((x) => x + 1).join() === b.join(),
  'size(args.a.filter(x, x > 0) + args.b.map(x, x > 1, [x])) > 3': ({ a, b }) =>
    a.filter((x) => x > 0).length + b.filter((x) => x > 1).length > 3,
  'args.a.map(x, args.b.filter(y, y < x)).exists(x, size(x) == 2)': ({ a, b }) =>
    a.some((x) => b.filter((y) => y < x).length === 2),
  'args.a.map(x, {"n": x}).exists(x, has(x.n) && x.n == 2 && args.b.all(x, x != 0))': ({ a, b }) =>
    a.includes(2) && !b.includes(0),
};

export function conditions() {
  const callWith = (when) => caller({}, { rules: [{ name: 'r', when, effect: 'deny' }] });
  const calls = Object.fromEntries(Object.keys(MODELS).map((when) => [when, callWith(when)]));
  const numbers = fc.array(fc.nat(3), { maxLength: 4 });
  const known = pick(...Object.keys(MODELS));
  const tokens = ['(', ')', '[', ']', '.a', '!', '-', ' ? ', ' || ', '.matches("(")', 'now', 'actor', '1u', "'", '[0]'];
  return {
    inputs: fc.tuple(
      known,
      fc.record({ a: numbers, b: numbers }),
      mutated(known, tokens),
      fc.record({ a: value, b: value }),
    ),
    check([when, args, odd, oddArgs]) {
      assert.deepEqual(calls[when](args).codes, MODELS[when](args) ? ['POLICY_DENIED'] : []);
      const call = unlessRefused(ProcuraError, () => callWith(odd));
      for (const each of [args, oddArgs]) assert.match(call?.(each)?.codes.join() ?? '', /^(POLICY_(DENIED|ERROR))?$/);
      return call;
    },
  };
}

const STATEMENT = {
  ...GRANT,
  resources: ['mcp://bank/suppliers/*', 'https://h.example/a/**'],
  purposes: ['pay'],
  limits: {
    calls: 5,
    budgets: [{ amount: '50.00', currency: 'EUR', per: '7d' }],
    args: { 's/t': { a: { in: ['x', 1] }, b: { min: 1, max: '10' } } },
  },
  delegation: { redelegation: true, max_depth: 2 },
  renewal: { interval: '1h' },
  metadata: { note: ['a'] },
};

export function statements() {
  const parent = rootOf(STATEMENT);
  const delegate = (from, draft) =>
    narrow(from, readDraft(draft, childDraft, CONFIG), { id: 'child', nowMs: NOW_MS }, 16);
  return {
    inputs: asFile(grafted(STATEMENT)),
    check(text) {
      // A grant that is text would be read as the name of a file.
      const draft = unlessRefused(ProcuraError, () => Object(textSource(text, 'a.yaml', 'GRANT_INVALID').value));
      if (!draft) return false;
      const child = unlessRefused(ProcuraError, () => delegate(parent, { actor: 'agent:child', limits: draft.limits }));
      if (child) assert.ok(linkFor(child).caps.length <= 32 && child.limits.calls <= parent.limits.calls);
      const statement = unlessRefused(ProcuraError, () => rootOf(draft));
      if (!statement) return false;
      assert.equal(linkFor(rootOf(statement)).digest, linkFor(statement).digest);
      if (statement.delegation.redelegation && statement.delegation.max_depth > 0) {
        const heir = delegate(statement, { actor: 'agent:child' });
        assert.equal(canonical(heir.limits), canonical(statement.limits));
      }
      return true;
    },
  };
}

export const POLICY = {
  default: 'deny',
  rules: [
    { name: 'a', verbs: ['read'], resources: ['./work/**', '*.{pem,key}'], effect: 'allow', obligations: ['log'] },
    {
      name: 'b',
      tools: 's/*',
      when: 'money.amount > 5',
      effect: 'approval_required',
      approval: { ttl: '1h', quorum: 2 },
    },
  ],
};

export const policies = (folder) => ({
  inputs: asFile(grafted(POLICY)),
  check(text) {
    const policy = unlessRefused(ProcuraError, () =>
      loadPolicy(textSource(text, 'a.yaml', 'POLICY_BUNDLE_INVALID'), folder),
    );
    if (!policy) return false;
    // A replica and a replay compile the stored text, and must get the same rules.
    const digests = ({ digest, rules }) => [digest, ...rules.map((rule) => rule.digest)];
    assert.deepEqual(digests(policyOfText(policy.text)), digests(policy));
    return true;
  },
});
