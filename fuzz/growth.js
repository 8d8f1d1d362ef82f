/** The costliest inputs known for each size. `prepare(n)` returns the work, which is truthy if the input was accepted. */
import { EventEmitter } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { narrow } from '../dist/core/grants/narrow.js';
import { textCell } from '../dist/evidence/csv.js';
import { verifyFile } from '../dist/evidence/verify.js';
import { patched } from '../dist/gateways/agent/clients/patch.js';
import { fieldsIn, readFields } from '../dist/gateways/http/fields.js';
import { readLines } from '../dist/gateways/mcp/framing.js';
import { readIncoming } from '../dist/gateways/mcp/incoming.js';
import { readResponse } from '../dist/gateways/mcp/upstream/response.js';
import { ProcuraError } from '../dist/index.js';
import { loadParser } from '../dist/resolve/sql/parser.js';
import { textSource } from '../dist/util/document.js';
import { JsonError, parseJson } from '../dist/util/json.js';
import { Masker } from '../dist/util/masker.js';
import { parseMinor } from '../dist/util/money.js';
import { secretsInFile } from '../dist/util/secret-values.js';
import { maskedCommand } from '../dist/util/secrets.js';
import { parseDuration, parseInstant } from '../dist/util/time.js';
import { unlessRefused } from './inputs.js';
import { CONFIG, caller, evidenceIn, GRANT, NOW_MS, policyOf, rootOf } from './subjects.js';

const MIB = 2 ** 20;
const list = (length, item = (index) => index) => Array.from({ length }, (_, index) => item(index));
const names = (length) => list(length, (index) => `n${index}`);
const keyed = (length) => Object.fromEntries(names(length).map((name) => [name, 1]));
/** Combining marks in the order that takes longest to normalise. */
const marks = (length) => `a${'\u0301'.repeat(length / 2)}${'\u0323'.repeat(length / 2)}`;
const chunks = (bytes) =>
  list(Math.ceil(bytes.length / 16_384), (at) => bytes.subarray(at * 16_384, (at + 1) * 16_384));

const limit = (each) => ({ ...each, isLimit: true });
const reading = (size, make, read, Declared = ProcuraError) => ({
  size,
  async prepare(n, folder) {
    const input = await make(n, folder);
    return () => unlessRefused(Declared, () => read(input));
  },
});
const call = (size, declared, args, more) =>
  reading(
    size,
    (n, folder) => [caller(declared, more), args(n, folder)],
    ([run, given]) => run(given)?.codes.includes('POLICY_ERROR') === false,
  );
const deny = (fields) => ({ rules: [{ name: 'r', effect: 'deny', ...fields }] });
const condition = (size, when, args, declared = {}) => call(size, declared, args, deny({ when }));
const schema = (size, a, make, more) => call(size, { schema: { properties: { a }, ...more } }, (n) => ({ a: make(n) }));
const policy = (size, make) => reading(size, (n) => ({ default: 'allow', ...make(n) }), policyOf);
const glob = (size, make) => policy(size, (n) => deny({ resources: [make(n)] }));
const yaml = (size, make) => reading(size, make, (text) => textSource(text, 'a.yaml', 'GRANT_INVALID'));
const json = (size, make) => reading(size, make, (text) => parseJson(text, 64), JsonError);
const command = (size, make) => call(size, { resources: [{ command: 'a' }] }, (n) => ({ a: make(n) }));
const statement = (size, make) =>
  reading(size, async (n) => (await loadParser()) ?? { a: make(n) }, caller({ resources: [{ sql: 'a' }] }));
const secrets = (size, make) => reading(size, make, (text) => secretsInFile('secrets.yaml', text));
const masking = (size, make) =>
  reading(
    size,
    (n) => JSON.stringify([make(n)]),
    (text) => new Masker([]).json(text),
  );
const message = (size, make) =>
  reading(
    size,
    (n) => Buffer.from(make(n)),
    (line) => readIncoming(line, CONFIG).kind === 'request',
  );
const evidence = (size, make) =>
  reading(
    size,
    async (n, folder) => {
      const { key, exported } = await evidenceIn(join(folder, String(n)));
      writeFileSync(join(folder, 'given'), make(n, exported.slice(0, exported.indexOf('\n'))));
      return [join(folder, 'given'), { key }];
    },
    async (given) => (await verifyFile(...given)).verified,
  );

function countLines(parts) {
  const stream = new EventEmitter();
  let kept = 0;
  readLines(stream, 16 * MIB, (line) => (kept += Number(line instanceof Buffer)));
  for (const part of parts) stream.emit('data', part);
  stream.emit('end');
  return kept;
}

const readEvents = async (body) =>
  (await readResponse({ statusCode: 200, headers: { 'content-type': 'text/event-stream' }, body }, () => {})) ===
  'ended';

const PAIR = { resources: ['mcp://s/{a}/{b}'] };
const BATCH = { each: 'items' };
const TREE = { anyOf: ['x', 'y'].map((key) => ({ items: { $ref: '#/$defs/tree' }, contains: { const: key } })) };
const nested = (depth) => JSON.parse(`${'['.repeat(depth)}${']'.repeat(depth)}`);

export const CASES = {
  'line: bytes': limit(reading(16 * MIB, (n) => chunks(Buffer.alloc(n, 'a')), countLines)),
  'line: no end': reading(256 * MIB, (n) => chunks(Buffer.alloc(n, 'a')), countLines),
  'event: bytes': limit(reading(128 * MIB, (n) => chunks(Buffer.alloc(n, 'a').fill('data:', 0, 5)), readEvents)),
  'event: lines': reading(2 * MIB, (n) => chunks(Buffer.from(`${'data:\r\n'.repeat(n)}\n`)), readEvents),
  'event: lines ended by CR': reading(2 * MIB, (n) => chunks(Buffer.from(`${'data:\r'.repeat(n)}\r`)), readEvents),
  'message: marks in a key': message(
    4 * MIB,
    (n) => `{"jsonrpc":"2.0","id":1,"method":"m","params":{"${marks(n)}":1}}`,
  ),
  'message: open brackets': message(16 * MIB, (n) => '['.repeat(n)),
  'json: nesting': limit(json(64, (n) => `${'['.repeat(n)}${']'.repeat(n)}`)),
  'json: escapes': json(8 * MIB, (n) => `["${'\\"'.repeat(n)}"]`),
  'json: digits': json(16 * MIB, (n) => `[1${'0'.repeat(n)}1]`),
  'json: oversize numbers': json(MIB, (n) => `[${'1e999,'.repeat(n)}1]`),
  'json: text beside an oversize number': json(100 * MIB, (n) => `["${'a'.repeat(n)}",1e999]`),
  'money: zeros': reading(
    8 * MIB,
    (n) => `1.${'0'.repeat(n)}`,
    (text) => parseMinor(text, 'EUR', 'major'),
    RangeError,
  ),
  'duration: digits': reading(MIB, (n) => `${'1'.repeat(n)}!`, parseDuration, RangeError),
  'instant: spaces': reading(MIB, (n) => `2030-01-01 ${' '.repeat(n)}1:00${' '.repeat(n)}!`, parseInstant, RangeError),

  'call: bytes': limit(call(8 * MIB, {}, (n) => ({ a: 'a'.repeat(n - 7) }))),
  'call: keys': call(500_000, {}, keyed),
  'call: resources': limit(call(10_000, PAIR, (n) => ({ a: 'a', b: list(n) }))),
  'call: resources that share a long segment': call(10_000, PAIR, (n) => ({ a: '語'.repeat(4096), b: list(n) })),
  'call: items': limit(call(1000, { ...BATCH, ...PAIR }, (n) => ({ items: list(n, (a) => ({ a, b: list(10) })) }))),
  'call: items of many resources': call(1000, { ...BATCH, ...PAIR }, (n) => ({
    items: list(n, () => ({ a: list(100), b: list(100) })),
  })),
  'call: paths': limit(call(10_000, { resources: [{ path: 'a' }] }, (n, at) => ({ a: list(n, (i) => `${at}/${i}`) }))),
  'call: deep paths': call(10_000, { resources: [{ path: 'a' }] }, (n, at) => ({
    a: list(n, (index) => `${at}/${index}${'/a'.repeat(240)}`),
  })),
  'call: URL length': limit(call(65_536, { resources: [{ url: 'a' }] }, (n) => ({ a: 'x://h/'.padEnd(n, '%25') }))),
  'call: marks in a business key': call(2 * MIB, { once: 'a' }, (n) => ({ a: marks(n) })),
  'call: resources under 1,000 patterns': call(10_000, PAIR, (n) => ({ a: 'n999', b: list(n) }), {
    grant: { resources: names(1000).map((name) => `mcp://s/${name}/*`) },
  }),
  'call: a limit on what items share': call(1000, BATCH, (n) => ({ items: list(n, () => ({})), a: list(n * 500) }), {
    grant: { limits: { args: { 's/t': { a: { min: 0 } } } } },
  }),

  'schema: unique objects': schema(200_000, { uniqueItems: true }, (n) => list(n, (id) => ({ id }))),
  'schema: pattern': schema(4 * MIB, { pattern: '^(a+)+$' }, (n) => `${'a'.repeat(n)}!`),
  'schema: pattern with a lookahead': schema(4096, { pattern: '^(?!b)(a+)+$' }, (n) => `${'a'.repeat(n)}!`),
  'schema: recursive alternatives': schema(512, { $ref: '#/$defs/tree' }, (n) => nested(Math.min(n, 60)), {
    $defs: { tree: { oneOf: [...TREE.anyOf, { items: { $ref: '#/$defs/tree' } }] } },
  }),
  'schema: unknown keys': schema(
    500_000,
    { properties: Object.fromEntries(names(200).map((n) => [`x${n}`, {}])) },
    keyed,
  ),

  'condition: loop': limit(condition(100_000, 'args.a.exists(x, x < 0)', (n) => ({ a: list(n) }))),
  'condition: in, in a loop': condition(100_000, 'args.a.all(x, x in args.a)', (n) => ({ a: list(n) })),
  'condition: size of a map, in a loop': condition(100_000, 'args.all(x, size(args) > 0)', keyed),
  'condition: text, in a loop': condition(100_000, 'args.a.exists(x, args.b.matches("^(yx)+y$"))', (n) => ({
    a: list(n),
    b: 'yx'.repeat(n * 10),
  })),
  'condition: a long item, in an inner loop': condition(50_000, 'args.b.all(x, args.a.all(y, size(x) > 0))', (n) => ({
    a: list(n),
    b: ['a'.repeat(n * 20)],
  })),
  'condition: map': limit(condition(100_000, '-1 in args.a.map(x, x + 1)', (n) => ({ a: list(n) }))),
  'condition: a loop over what items share': condition(
    1000,
    'args.a.exists(x, x < 0)',
    (n) => ({ items: list(n, () => ({})), a: list(n * 100) }),
    BATCH,
  ),
  'condition: length': limit(policy(65_536, (n) => deny({ when: `depth in [${'1,'.repeat(n / 2 - 8)}1]`.padEnd(n) }))),
  'condition: nesting': policy(30_000, (n) => deny({ when: `${'('.repeat(n)}true${')'.repeat(n)}` })),
  'condition: nested lists': policy(64, (n) => deny({ when: `${'['.repeat(n)}1${']'.repeat(n)} == 1` })),
  'condition: unclosed calls': policy(64, (n) => deny({ when: 'size('.repeat(n) })),
  'condition: fields': limit(policy(250, (n) => deny({ when: `args${'.a'.repeat(n - 1)}` }))),

  'glob: stars': call(4096, PAIR, (n) => ({ a: 'a', b: '-'.repeat(n) }), deny({ resources: ['*-*-*-*-*.log'] })),
  'glob: double stars': call(250, { resources: ['mcp://s/{+a}'] }, (n) => ({ a: list(n, () => 'a').join('/') }), {
    ...deny({ resources: [`${'**/a/'.repeat(100)}b`] }),
  }),
  'glob: alternatives': limit(glob(1000, (n) => `mcp://s/{1..${n}}/*.pem`)),
  'glob: braces': glob(800, (n) => '{a,b}'.repeat(n)),
  'glob: long alternatives': glob(1000, (n) => `mcp://s/{1..1000}${'/a*b'.repeat(n)}`),
  'glob: open brackets': limit(glob(64, (n) => '['.repeat(n).padEnd(4096, 'a'))),
  'glob: length': limit(glob(4096, (n) => '?a'.repeat(n).slice(0, n))),
  'policy: rules': limit(policy(100_000, (n) => ({ rules: names(n).map((name) => ({ name, effect: 'deny' })) }))),

  'yaml: items': yaml(100_000, (n) => '- { name: a, effect: deny }\n'.repeat(n)),
  'yaml: keys': yaml(100_000, (n) => `${names(n).join(': 1\n')}: 1`),
  'yaml: nesting': yaml(100_000, (n) => `${'['.repeat(n)}${']'.repeat(n)}`),
  'yaml: aliases': yaml(50_000, (n) => list(n, (at) => `- &a${at} x\n- *a${at}\n`).join('')),
  'yaml: aliases of aliases': yaml(
    64,
    (n) => `- &a0 []\n${list(n, (at) => `- &a${at + 1} [*a${at}, *a${at}]\n`).join('')}`,
  ),
  'yaml: merges of merges': yaml(
    64,
    (n) => `- &a0 {}\n${list(n, (at) => `- &a${at + 1} {<<: [*a${at}, *a${at}]}\n`).join('')}`,
  ),
  'yaml: non-breaking spaces': yaml(MIB, (n) => `a: ${'b'.repeat(n)}${'\u00a0'.repeat(n)}`),
  'yaml: errors': yaml(100_000, (n) => ']\n'.repeat(n)),
  'grant: resources': limit(
    reading(
      1000,
      (n) => ({ ...GRANT, resources: names(n).map((name) => `mcp://s${'/a'.repeat(250)}/${name}`) }),
      (draft) => narrow(rootOf({ ...draft, delegation: { redelegation: true } }), { actor: {} }, { nowMs: NOW_MS }, 16),
    ),
  ),
  'grant: nesting': reading(2400, (n) => ({ ...GRANT, metadata: { a: nested(n) } }), rootOf),
  'grant: unknown keys': reading(80_000, (n) => ({ ...GRANT, ...keyed(n) }), rootOf),

  'command: words': command(200_000, (n) => `cat ${'a '.repeat(n)}`),
  'command: nesting': command(100_000, (n) => `${'$('.repeat(n)}${')'.repeat(n)}`),
  'command: braces': command(100_000, (n) => `echo ${'{a,b}'.repeat(n)}`),
  'command: flags that are cut short': command(100_000, (n) => `tar ${'--e --f --d --t --r --c --i '.repeat(n / 8)}`),
  'command: a script of sed': command(300_000, (n) => `sed '${'s/['.repeat(n)}' a`),
  'command: a script of awk': command(100_000, (n) => `awk '${'print "/'.repeat(n)}' a`),
  'sql: subqueries': statement(30_000, (n) => `${'(SELECT '.repeat(n)}1${')'.repeat(n)}`),
  'sql: comments': statement(60_000, (n) => `SELECT 1 ${'/*'.repeat(n)}${'*/'.repeat(n)}`),
  'sql: signs': statement(120_000, (n) => `SELECT 1 ${'+-'.repeat(n)}1`),
  'sql: backticks': statement(60_000, (n) => `SELECT ${'`a`,'.repeat(n)}1`),
  'patch: headings': reading(
    50_000,
    (n) => '*** Add File: a\n+a\n'.repeat(n),
    (text) => patched(text, '/'),
  ),
  'form: brackets': reading(
    MIB,
    (n) => `a${'[a'.repeat(n)}=1`,
    (text) => readFields(fieldsIn(text), { declared: [], nesting: 64 }),
  ),
  'secrets: spaces': secrets(MIB, (n) => `a${' '.repeat(n)}`),
  'secrets: long lines': secrets(256, (n) => `a=b${' '.repeat(4000)}c\n`.repeat(n)),
  'secrets: colons': secrets(MIB / 2, (n) => 'a:'.repeat(n)),
  'secrets: dashes': secrets(MIB, (n) => '-'.repeat(n)),
  'mask: starts of tokens': masking(MIB, (n) => 'eyJ-sk-'.repeat(n)),
  'mask: starts of keys': masking(50_000, (n) => '-----BEGIN PRIVATE KEY-----a'.repeat(n)),
  'mask: backslashes': masking(4 * MIB, (n) => `sk-${'\\'.repeat(n)}"`),
  'mask: a command': reading(100_000, (n) => 'mysql a-'.repeat(n), maskedCommand),
  'cell: semicolons and quotes': reading(200_000, (n) => `${';'.repeat(n)}${'" '.repeat(n)}`, textCell),

  'export: a line with no end': evidence(128 * MIB, (n) => Buffer.alloc(n, 'a')),
  'export: a line of objects': evidence(20 * MIB, (n, header) => `${header}\n{"leaves":[${'{},'.repeat(n)}{}]}\n`),
  'export: a nested checkpoint': evidence(100_000, (n, header) =>
    header.replace(/"checkpoint":"[^"]*"}$/, `"checkpoint":${'['.repeat(n)}${']'.repeat(n)}}`),
  ),
  'export: signatures of a long manifest': evidence(1000, (n, header) => {
    const { manifest, checkpoint } = JSON.parse(header);
    const [text, signature] = manifest.split('\n\n');
    return JSON.stringify({ manifest: `${text}${' '.repeat(n * 3000)}\n\n${signature.repeat(n)}`, checkpoint });
  }),
  'receipt: empty lines': evidence(60 * MIB, (n) => `{${'\n'.repeat(n)}`),
  'receipt: objects': evidence(20 * MIB, (n) => `{"receipt":[${'"",'.repeat(n)}""]}`),
};
