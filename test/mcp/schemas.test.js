/** Schemas as real servers write them, and arguments as models send them. */
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { forRe2 } from '../../src/resolve/dialects.ts';
import { validateArguments, validatorOf } from '../../src/resolve/schema.ts';
import { compileRegExp } from '../../src/util/regexp.ts';
import { offered, scriptedBank, statusOf } from './support.js';

function fits(property, value, isLive = true) {
  try {
    return validateArguments({ type: 'object', properties: { a: property } }, { a: value }, [], isLive).length === 0;
  } catch {
    return false;
  }
}

test.each([
  [{ multipleOf: 0.01 }, [19.99, 0.07, -4.35, 1e21], [19.999, 1e-7]],
  [{ minimum: 0, exclusiveMinimum: true, maximum: 9, exclusiveMaximum: false }, [0.5, 9], [0, 10]],
  [{ maximum: 9, exclusiveMaximum: true, id: 'a' }, [8], [9]],
  [{ nullable: true }, [null, 1], []],
  [{ nullable: true, oneOf: [{ type: 'integer' }, { enum: ['a'] }] }, [null, 1, 'a'], ['b']],
  [{ nullable: true, type: 'integer' }, [null, 1], [[]]],
  [{ pattern: '^a\\s[\\s,]\\S[^\\S\\n]$' }, ['a\u3000\u00a0é\u2003'], ['a  \u3000 ', 'a  b\n']],
  [{ items: [{ type: 'integer' }] }, [[1, 'a']], [['a']]],
  [
    { properties: { id: { const: null }, nullable: { const: { id: 1 } } } },
    [{ id: null, nullable: { id: 1 } }],
    [{ id: 1 }, { nullable: {} }],
  ],
])('%j is read as its dialect means it', (property, good, bad) => {
  for (const isLive of [true, false]) {
    expect(good.filter((value) => !fits(property, value, isLive))).toEqual([]);
    expect(bad.filter((value) => fits(property, value, isLive))).toEqual([]);
  }
});

test.each([{ type: 'int' }, { type: 'Integer' }, { required: true }, { enum: [] }, { maximum: null }])(
  "%j is forgiven in a server's schema, and not in the operator's",
  (property) => expect([fits(property, 1), fits(property, 1, false)]).toEqual([true, false]),
);

test("white space is what it is to JavaScript's own engine", () => {
  const [space, other] = ['^\\s$', '^\\S$'].map((pattern) => compileRegExp(forRe2(pattern)));
  const characters = Array.from({ length: 0xffff }, (_, code) => String.fromCharCode(code).toWellFormed());
  expect(
    characters.filter((each) => space.test(each) !== /\s/.test(each) || other.test(each) !== /\S/.test(each)),
  ).toEqual([]);
});

test.skipIf(!process.env.PROCURA_VECTORS)('the schemas of real servers compile', () => {
  const folder = join(process.env.PROCURA_VECTORS, 'mcp-tools');
  const files = readdirSync(folder).filter((name) => name.endsWith('.json'));
  const tools = files
    .map((name) => JSON.parse(readFileSync(join(folder, name), 'utf8')))
    .flatMap((list) => list.tools ?? list);
  expect(tools.length).toBeGreaterThan(300);
  for (const { name, inputSchema } of tools) expect(() => validatorOf(inputSchema, true), name).not.toThrow();
});

const NUMBER = { type: 'integer', maximum: 10 };
const inputSchema = {
  type: 'object',
  properties: {
    ...Object.fromEntries(['free', 'named', 'ruled', 'limited', 'keyed', 'hidden'].map((name) => [name, NUMBER])),
    note: { type: 'string' },
    kind: { enum: ['a', 'b'] },
    flag: { type: 'boolean' },
    options: { type: 'object', properties: { sizes: { type: 'array', items: NUMBER }, tag: { type: 'string' } } },
    folder: { type: 'string', default: '' },
  },
  required: ['named'],
  additionalProperties: false,
};

test('an argument of the wrong type is relayed as it came, unless something that decides reads it', async () => {
  const resources = ['mcp://bank/things/{named}', { path: 'folder', optional: true }];
  const bank = await scriptedBank({
    tools: {
      echo: { verbs: ['read'], resources, secret: ['hidden'] },
      keyed: { verbs: ['read'], once: ['keyed'] },
      strict: { verbs: ['transact'], schema: inputSchema },
    },
    script: { tools: ['echo', 'keyed', 'strict'].map((name) => offered(name, { inputSchema })) },
    rules: [{ name: 'five', tools: ['bank/echo'], when: 'has(args.ruled) && args.ruled == 5', effect: 'deny' }],
    grant: { limits: { args: { 'bank/keyed': { limited: { max: 7 } } } } },
  });
  const client = await bank.connect();
  const usual = { named: 1, limited: 1, keyed: 1 };
  const statuses = (list, tool = 'echo') =>
    Promise.all(list.map(async (args) => statusOf(await client.call(tool, { ...usual, ...args }))));

  const sloppy = [
    { free: '5', ruled: 1 },
    { free: null, note: null, kind: '', flag: 'True' },
    { note: 5, options: { sizes: ['1', 2], tag: null } },
    { options: '{"sizes": [1]}' },
    { folder: '' },
  ];
  expect(await statuses(sloppy)).toEqual(sloppy.map(() => 'done'));
  expect(bank.calls()).toEqual(expect.arrayContaining(sloppy.map((args) => ({ ...usual, ...args }))));

  const wrong = [{ free: '11' }, { free: 'five' }, { kind: 'c' }, { other: 1 }, { named: null }];
  const read = [{ named: '1' }, { ruled: '5' }, { ruled: null }, { hidden: '1' }, { free: '1', ruled: '5' }];
  expect(await statuses([...wrong, ...read])).toEqual(Array(10).fill('invalid'));
  expect(await statuses([{ keyed: '1' }, { limited: '1' }], 'keyed')).toEqual(['invalid', 'invalid']);
  expect(await statuses([{ free: '5' }], 'strict')).toEqual(['invalid']);
  expect(bank.calls()).toHaveLength(sloppy.length);
});

test('a required argument that has a default may be left out, unless something that decides reads it', async () => {
  const properties = {
    level: { enum: ['info', 'error'], default: 'info' },
    area: { type: 'string', default: 'a' },
    id: NUMBER,
  };
  const bank = await scriptedBank({
    tools: { echo: { verbs: ['read'] } },
    script: {
      tools: [offered('echo', { inputSchema: { type: 'object', properties, required: Object.keys(properties) } })],
    },
    rules: [{ name: 'area', tools: ['bank/echo'], when: 'has(args.area) && args.area == "a"', effect: 'deny' }],
  });
  const client = await bank.connect();
  expect(statusOf(await client.call('echo', { id: 1, area: 'b' }))).toBe('done');
  expect(statusOf(await client.call('echo', { id: 1 }))).toBe('invalid');
  expect(statusOf(await client.call('echo', { area: 'b' }))).toBe('invalid');
  expect(bank.calls()).toEqual([{ id: 1, area: 'b' }]);
});
