import fc from 'fast-check';
import { expect, test } from 'vitest';
import { CallBindings } from '../../src/core/policy/bindings.ts';
import { compileCondition } from '../../src/core/policy/condition.ts';
import { inputDigestOf } from '../../src/core/policy/contract.ts';
import { textSource } from '../../src/util/document.ts';
import { digest } from '../../src/util/json.ts';
import { timestamp } from '../../src/util/time.ts';

const options = { seed: 1, numRuns: 500 };

test('a timestamp is what Date would print', () => {
  const property = fc.property(fc.integer({ min: 0, max: 4e12 }), (ms) => {
    expect(timestamp(ms)).toBe(new Date(ms).toISOString());
  });
  fc.assert(property, options);
});

test("an input's digest is that of its canonical form", () => {
  const texts = (...keys) => fc.record(Object.fromEntries(keys.map((key) => [key, fc.string({ unit: 'binary' })])));
  const input = fc.record({
    principal: texts('id', 'tenantId', 'status'),
    agent: texts('id', 'version'),
    authority: texts('grantId', 'grantDigest'),
    request: texts('action', 'resource', 'canonicalDigest'),
    context: texts('now', 'riskClass', 'stateVersion'),
  });
  fc.assert(
    fc.property(input, (each) => void expect(inputDigestOf(each)).toBe(digest(each))),
    options,
  );
});

test("where a condition's shortcut answers, it answers as the library does", () => {
  const scalar = fc.constantFrom('a', 'b', '', '1', 0, 1, -1, 1.5, 2 ** 53, 2n ** 53n + 1n, true, false, null);
  const objectOf = (value) => fc.dictionary(fc.constantFrom('a', 'b', 'id', '0'), value, { minKeys: 2 });
  const object = objectOf(fc.oneof({ arbitrary: scalar, weight: 4 }, objectOf(scalar), fc.array(scalar)));
  const field = fc.constantFrom(
    ...['args.a', 'args.b', 'args["a"]', 'args.a.b', 'args.a["0"]', 'args.a.length', 'args.constructor', 'args'],
    ...['facts.a', 'hints.a', 'money.amount', 'money.currency', 'actor', 'principal.type', 'has(args.a)', 'purpose'],
  );
  const literal = fc.constantFrom(
    ...['"a"', '"1"', '""', '"EUR"', '0', '1', '-1', '1u', '1.0', '1.5', '-0.0', 'true', 'false', 'null', 'b"a"'],
    ...['9007199254740992', '9007199254740993', '["a", "b"]', '["a", 1]', '[]', '[args.b]', '{"a": 1}'],
  );
  const { condition } = fc.letrec((tie) => ({
    condition: fc.oneof(
      { maxDepth: 2, depthSize: 'small' },
      fc.tuple(field, fc.constantFrom('==', '!=', '<', '<=', '>', '>=', 'in'), literal).map((each) => each.join(' ')),
      tie('condition').map((inner) => `!(${inner})`),
      fc.tuple(tie('condition'), fc.constantFrom('&&', '||'), tie('condition')).map((each) => `(${each.join(' ')})`),
    ),
  }));
  const money = fc.constantFrom(undefined, { currency: 'EUR', minor: 100 }, { currency: 'USD', minor: 150 });
  const call = fc.tuple(fc.array(object, { minLength: 1, maxLength: 2 }), object, object, money);
  const leaf = { statement: { principal: { type: 'a' }, actor: { type: 'b' } } };
  let answers = 0;
  const property = fc.property(condition, fc.array(call, { minLength: 5 }), (text, calls) => {
    const { shortcut, test } = compileCondition(text);
    for (const [view, facts, hints, money] of shortcut ? calls : []) {
      const request = { items: [{ money }], money: money ? [money] : [] };
      const input = { principal: { id: 'b' }, agent: { id: 'a' } };
      const bindings = new CallBindings(input, { request, chain: { leaf }, facts: [facts], hints }, 0, view);
      const answer = shortcut(bindings);
      if (answer === undefined) continue;
      answers++;
      expect(answer).toBe(test(bindings));
    }
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
  expect(answers).toBeGreaterThan(200);
});

test('a document in JSON reads the same, or fails the same, as it does through the YAML parser', () => {
  const read = (text) => {
    try {
      const { value, locate } = textSource(text, 'file', 'CONFIGURATION_INVALID');
      return { value, place: locate(['b']) };
    } catch (error) {
      return error.message;
    }
  };
  const odd = ['1e400', '9007199254740993', '-0', '1.0', '{"a":1,"a":2}', '{"<<":{"a":1}}', '{"__proto__":{"a":1}}'];
  const property = fc.property(fc.oneof(fc.json(), fc.constantFrom(...odd)), (json) => {
    const text = `{"a": 1,\n"b": ${json}}`;
    expect(read(text)).toEqual(read(`${text} # only YAML has comments`));
  });
  fc.assert(property, options);
});
