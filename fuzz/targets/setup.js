/** What set-up reads of others' files and lists, and what it writes from that. */
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { parse as fromYaml } from 'yaml';
import { JSONC } from '../../dist/cli/setup/coding/format.js';
import { TOML } from '../../dist/cli/setup/coding/toml.js';
import { OpenApi } from '../../dist/cli/setup/openapi/document.js';
import { draftApi } from '../../dist/cli/setup/openapi/draft.js';
import { draftTool, linesOfTool } from '../../dist/cli/setup/tool.js';
import { sharedFrom } from '../../dist/deployment/config/config.js';
import { ProcuraError } from '../../dist/index.js';
import { validatorOf } from '../../dist/resolve/schema.js';
import { textSource } from '../../dist/util/document.js';
import { entries, indented } from '../../dist/util/yaml.js';
import { grafted, mutated, pick, soup, unlessRefused, value, word } from '../inputs.js';

// biome-ignore lint/suspicious/noTemplateCurlyInString: a configuration would fill it from the environment
const VARIABLE = '${A}';

const plain = (value) => JSON.parse(JSON.stringify(value));

/** A draft is a configuration that loads, and that says what was drafted and no more. */
function assertLoads(folder, { settings, tools }) {
  const members = [...entries(settings), 'tools:', ...indented(tools.flatMap(linesOfTool))];
  const text = ['services:', '  s:', ...indented(indented(members))].join('\n');
  const source = textSource(text, 'procura.yaml', 'CONFIGURATION_INVALID');
  const drafted = Object.fromEntries(tools.map(({ name, declared }) => [name, declared]));
  assert.deepEqual(plain(source.value), plain({ services: { s: { ...settings, tools: drafted } } }));
  assert.equal(sharedFrom(source, join(folder, 'procura.yaml')).services.get('s').tools.size, tools.length);
}

const VERBS = ['get', 'list', 'search', 'create', 'delete', 'send', 'run', 'pay', 'refund', 'move', 'and'];
const NOUNS = ['file', 'query', 'command', 'payment', 'message', 'page', 'token', 'issue'];
const ARGUMENTS = [
  ...[
    'path',
    'paths',
    'destination',
    'url',
    'sql',
    'query',
    'command',
    'cwd',
    'amount',
    'currency',
    'items',
    'password',
  ],
  ...['owner', 'repo', 'project_id', 'action', 'dry_run', 'output_path', 'api_key'],
];

/** Whatever a server calls its tools and their arguments, and whatever it says of them. */
export function guesses(folder) {
  const name = fc.oneof(
    { weight: 4, arbitrary: pick(...ARGUMENTS) },
    mutated(pick(...ARGUMENTS), ['.', '{', '$', VARIABLE]),
  );
  const prose = soup([...VERBS, ...NOUNS, 'SQL', 'shell', 'in cents', 'read-only', '\n', '# ', VARIABLE], 4, ' ');
  const { object } = fc.letrec((tie) => ({
    object: fc.record({ type: pick('object'), properties: fc.dictionary(name, tie('member'), { maxKeys: 4 }) }),
    member: fc.oneof(
      { maxDepth: 2 },
      fc.record(
        { type: pick('string', 'string', 'number', 'boolean'), description: prose, default: value },
        { requiredKeys: ['type'] },
      ),
      fc.record({ enum: fc.uniqueArray(fc.oneof(pick(...VERBS), word), { minLength: 1, maxLength: 3 }) }),
      fc.record({ type: pick('array'), items: tie('member') }),
      tie('object'),
    ),
  }));
  return {
    inputs: fc.tuple(fc.tuple(pick(...VERBS), pick(...NOUNS)), prose, object, fc.nat(4), pick(undefined, '.')),
    check([words, description, given, count, base]) {
      const schema = { ...plain(given), required: Object.keys(given.properties).slice(0, count) };
      if (!unlessRefused(Error, () => validatorOf(schema, true))) return false;
      const drafted = (name, annotations) => draftTool({ service: 's', name, description, schema, annotations, base });
      const tool = drafted(words.join('_'), {});
      assertLoads(folder, { settings: { command: 'server' }, tools: [tool] });
      assert.deepEqual(drafted(words.join('-').toUpperCase(), {}).declared.verbs, tool.declared.verbs);
      // A server's own word does not make a deletion a read.
      if (words[0] === 'delete')
        assert.notDeepEqual(drafted(tool.name, { readOnlyHint: true }).declared.verbs, ['read']);
      return tool.declared.verbs.join() === 'read';
    },
  };
}

export function openapi(folder) {
  const sample = fromYaml(readFileSync(new URL('../../test/setup/openapi.yaml', import.meta.url), 'utf8'));
  const file = join(folder, 'api.json');
  const references = ['#', '#/paths', '#/components/schemas', '#/%', 'api.json', '#/__proto__'].map(($ref) => ({
    $ref,
  }));
  const words = pick(
    VARIABLE,
    `https://${VARIABLE}/`,
    'a.b',
    '{a}',
    'header',
    'query',
    'path',
    'array',
    'amount',
    '<<',
    '*',
  );
  const operations = Object.entries(sample.paths).map(([path, item]) => ({ ...sample, paths: { [path]: item } }));
  return {
    inputs: fc.oneof(...operations.map((each) => grafted(each, fc.oneof(value, words, pick(...references))))),
    check(document) {
      writeFileSync(file, JSON.stringify(document));
      const service = unlessRefused(ProcuraError, () => draftApi('s', new OpenApi(file)));
      if (!service) return false;
      assertLoads(folder, service);
      // Another's file must not name a variable whose value is then sent to them.
      const sent = [
        service.settings.api,
        Object.values(service.settings.headers ?? {}),
        service.tools.map(({ declared }) => declared.http),
      ];
      assert.doesNotMatch(JSON.stringify(sent), /\$\{(?!S_)/);
      return true;
    },
  };
}

const SETTINGS = [
  [JSONC, '{ "servers": { "a": { "command": "x", "args": ["y"], "env": { "K": "v" } }, "b": {} } }'],
  [
    JSONC,
    '{\n "servers": {\n  "a": { // 1\n   "command": "x", /* 2 */\n   "env": { "K": "v" /* 3 */ }, // 4\n  },\n },\n}',
  ],
  [JSONC, '{"servers":{"a":{\r\n\t"env":{}\r\n\t// 1\r\n\t,"command":"x" // 2\r\n}}}'],
  [
    TOML,
    '[servers.a] # 1\ncommand = "x" # 2\nargs = [\n  "y",\n]\n\n[servers.a.env] # 3\nK = "v"\n[servers.b]\nurl = "z"',
  ],
  [TOML, 'servers.a.command = "x"\r\nservers.a.env.K = """v\r\n"""\r\nother = 1 # 1\r\n'],
  [TOML, '[servers]\na = { command = "x", env.K = \'v\', args = [] } # 1\nb = {}\n'],
];

/** A change to one server of a client's file changes that alone, and keeps every comment. */
export function settings() {
  const tokens = [',', '{', '}', '[', ']', '//', '/* 5 */', '// 6\n', '# 7\n', '\r\n', '.', "'", '='];
  const text = word.filter((each) => each.isWellFormed());
  const change = fc.oneof(pick(undefined), text, fc.array(text, { maxLength: 2 }), fc.record({ K: text }));
  return {
    inputs: fc.tuple(
      fc.oneof(...SETTINGS.map(([, sample], at) => fc.tuple(pick(at), mutated(pick(sample), tokens)))),
      fc.record({ command: text, args: change, env: change, url: change }, { requiredKeys: ['command'] }),
    ),
    check([[at, text], changes]) {
      const [format] = SETTINGS[at];
      const before = unlessRefused(ProcuraError, () => plain(format.parse('file', text)));
      if (typeof before?.servers?.a?.command !== 'string') return false;
      const changed = format.change('file', text, ['servers', 'a'], changes);
      const servers = { ...before.servers, a: { ...before.servers.a, ...changes } };
      assert.deepEqual(plain(format.parse('file', changed)), plain({ ...before, servers }));
      for (const comment of SETTINGS[at][1] === text ? (text.match(/[#*/] \d/g) ?? []) : [])
        assert.ok(changed.includes(comment));
      return true;
    },
  };
}
