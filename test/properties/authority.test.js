import fc from 'fast-check';
import { expect, test } from 'vitest';
import { guarded } from '../support/guarded.js';
import { rootGrant } from '../support/project.js';

const resources = ['mcp://bank/{+path}'];
const TOOLS = { get: { verbs: ['read'], resources }, put: { verbs: ['read', 'update'], resources } };
const some = (...items) => fc.subarray(items, { minLength: 1 });

const terms = fc
  .record(
    {
      aars_actions: some('read', 'update'),
      resources: some('**', '*', 'a/**', 'a/*', '*/b', 'a/b', 'b').map((paths) =>
        paths.map((path) => `mcp://bank/${path}`),
      ),
      purposes: some('p', 'q'),
      limits: fc.record(
        {
          tools: some('bank/get', 'bank/put'),
          args: fc.record({
            'bank/get': fc.record({
              n: fc.oneof(
                fc.record({ max: fc.nat(3) }),
                fc.record({ min: fc.nat(3) }),
                fc.record({ in: some(0, 1, 2) }),
              ),
            }),
          }),
        },
        { requiredKeys: [] },
      ),
    },
    { requiredKeys: [] },
  )
  .map((each) => Object.entries(each));

/** Mostly one field, so that many children are accepted. */
const childTerms = fc.tuple(terms, fc.nat(3)).map(([entries, skip]) => entries.slice(skip, skip + 2));

const call = fc.record({
  tool: fc.constantFrom('get', 'put'),
  path: fc.constantFrom('a', 'b', 'a/b', 'a/a', 'b/b', 'a/b/c'),
  n: fc.nat(3),
  purpose: fc.constantFrom('p', 'q'),
});

/** Whether one statement, read alone and with no inheritance, allows a call. */
function allows({ aars_actions, resources, purposes, limits }, { tool, path, n, purpose }) {
  const asRegExp = (pattern) =>
    new RegExp(`^${pattern.replace(/\/\*\*$|\*/g, (wild) => (wild === '*' ? '[^/]+' : '(/.+)?'))}$`);
  const bound = limits?.args?.[`bank/${tool}`]?.n;
  return [
    aars_actions && TOOLS[tool].verbs.every((verb) => aars_actions.includes(verb)),
    resources?.some((pattern) => asRegExp(pattern).test(`mcp://bank/${path}`)),
    purposes?.includes(purpose),
    limits?.tools?.includes(`bank/${tool}`),
    bound && n >= (bound.min ?? 0) && n <= (bound.max ?? n) && (bound.in ?? [n]).includes(n),
  ].every((passes) => passes !== false);
}

test('a child allows just what it and all its ancestors state, and is never stored wider than its parent', async () => {
  const { procura } = await guarded({ tools: TOOLS, grant: null });
  const counts = { allow: 0, deny: 0 };
  const property = fc.asyncProperty(
    terms,
    fc.array(childTerms, { minLength: 3, maxLength: 3 }),
    fc.array(call, { minLength: 8, maxLength: 8 }),
    async (root, children, calls) => {
      const stated = [
        rootGrant({ authority_id: undefined, aars_actions: ['read', 'update'], ...Object.fromEntries(root) }),
      ];
      const stored = [await procura.grants.issue({ ...stated[0], delegation: { redelegation: true, max_depth: 5 } })];
      for (const entries of children) {
        const draft = { actor: 'agent:child', delegation: { redelegation: true }, ...Object.fromEntries(entries) };
        try {
          stored.push(await procura.grants.delegate(stored.at(-1).authority_id, draft));
          stated.push(draft);
        } catch (error) {
          expect(error.reasonCodes.join()).toMatch(/^CHILD_WIDENS_/);
        }
      }
      await Promise.all(
        calls.map(async (each) => {
          const { tool, purpose, ...args } = each;
          const expected = stated.every((statement) => allows(statement, each));
          const { effect } = await procura.explain(`bank/${tool}`, args, {
            grant: stored.at(-1).authority_id,
            purpose,
          });
          expect(effect).toBe(expected ? 'allow' : 'deny');
          expect(allows(stored.at(-1), each)).toBe(expected);
          if (stored.length > 1) counts[effect]++;
        }),
      );
    },
  );
  await fc.assert(property, { seed: 2, numRuns: 120 });
  expect(Math.min(counts.allow, counts.deny)).toBeGreaterThan(50);
});

test('different requests have different digests, and the order of keys is no difference', async () => {
  const tool = { verbs: ['read'], secret: ['s'] };
  const { procura, call } = await guarded({ tools: { one: tool, two: tool } });
  const leaf = fc.constantFrom(
    null,
    true,
    'true',
    1,
    '1',
    9007199254740992,
    9007199254740993n,
    '9007199254740993',
    '',
    'é',
    'e\u0301',
    'a,b',
    [],
    {},
    [[]],
    ['a', 'b'],
  );
  const object = (value) =>
    fc.dictionary(fc.constantFrom('a', 'A', 's', 'a.s', '', '__proto__'), value, { maxKeys: 2 });
  const request = fc.tuple(
    fc.constantFrom('one', 'two'),
    fc.constantFrom(undefined, 'p'),
    object(fc.oneof(leaf, object(leaf))),
  );
  const spelled = (value) =>
    value === null || typeof value !== 'object'
      ? `${typeof value}(${value})`
      : `${Array.isArray(value) ? 'list' : 'map'}(${Object.entries(value)
          .map(([key, member]) => `${key}=${spelled(member)}`)
          .sort()})`;

  const requests = fc.sample(request, { seed: 3, numRuns: 1000 });
  const reordered = requests.map(([name, purpose, args]) => [
    name,
    purpose,
    Object.fromEntries(Object.entries(args).reverse()),
  ]);
  const sent = new Map(
    await Promise.all(
      [...requests, ...reordered].map(async (each) => [
        (await call(each[0], each[2], { purpose: each[1] })).decisionId,
        spelled(each),
      ]),
    ),
  );
  const pairs = [];
  for await (const { requestDigest, decisionId } of procura.evidence.log()) {
    if (requestDigest) pairs.push([requestDigest, sent.get(decisionId)]);
  }
  expect(pairs).toHaveLength(sent.size);
  const distinct = (pick) => new Set(pairs.map(pick)).size;
  expect([distinct(([digest]) => digest), distinct(String)]).toEqual(Array(2).fill(new Set(sent.values()).size));
});
