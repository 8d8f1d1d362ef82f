/** What a call touches, and the patterns that it is held against. No URL here is ever fetched. */
import assert from 'node:assert/strict';
import { existsSync, lstatSync, mkdirSync, realpathSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import Sqlite from 'better-sqlite3';
import fc from 'fast-check';
import { minimatch } from 'minimatch';
import { contains, matches, overlaps, parsePattern, resourceAt } from '../../dist/core/grants/resource.js';
import { VERBS } from '../../dist/core/grants/verbs.js';
import { Glob } from '../../dist/core/policy/glob.js';
import { fillUrl, parsePieces } from '../../dist/core/request/template.js';
import { sharedFrom } from '../../dist/deployment/config/config.js';
import { isOfApi, profileNamed, profileNames } from '../../dist/deployment/config/profiles.js';
import { ProcuraError } from '../../dist/index.js';
import { fillTemplate, parseTemplate } from '../../dist/resolve/kinds/template.js';
import { loadParser } from '../../dist/resolve/sql/parser.js';
import { objectSource } from '../../dist/util/document.js';
import { mutated, pick, soup, unlessRefused, value } from '../inputs.js';
import { caller, callerOf } from '../subjects.js';

const URI_TOKENS = ['/', '//', '.', '..', '%2e', '%2F', '%25', '%ff', '%', '*', '**', '?', '#', '@', ':', ';', '['];

export function patterns() {
  const pattern = fc
    .tuple(soup(['/a', '/b', '/*', '/%61'], 3), pick('', '/**'))
    .map(([path, end]) => `mcp://h${path}${end}`);
  const below = (depth) =>
    depth ? ['', ...below(depth - 1).flatMap((rest) => [...'abc'].map((s) => `/${s}${rest}`))] : [''];
  const universe = below(4).map((path) => ({ path, segments: ['mcp:', 'h', ...path.split('/').slice(1)] }));
  const matchedBy = (text) => {
    const source = text.slice(7).replaceAll('%61', 'a').replace('/**', '(/.){0,}').replaceAll('*', '.');
    const model = new RegExp(`^${source}$`);
    return universe.filter(({ path }) => model.test(path));
  };
  return {
    inputs: fc.tuple(
      pattern,
      pattern,
      mutated(pick('https://h.example:443/a/*', 'file:///a/**', 'urn:a:b'), URI_TOKENS),
    ),
    check([a, b, odd]) {
      const [outer, inner, wide, narrow] = [parsePattern(a), parsePattern(b), matchedBy(a), matchedBy(b)];
      assert.deepEqual(
        universe.filter(({ segments }) => matches(outer, segments)),
        wide,
      );
      assert.equal(
        contains(outer, inner),
        narrow.every((each) => wide.includes(each)),
      );
      assert.equal(
        overlaps(outer, inner),
        narrow.some((each) => wide.includes(each)),
      );
      const parsed = unlessRefused(RangeError, () => parsePattern(odd));
      if (parsed) assert.ok(contains(parsed, parsed));
      return parsed;
    },
  };
}

export function globs() {
  const step = soup(['a', 'b', '-', '*', '*', '*', '?', '[ab]', '[!a]', '[*]', '{a,b-}', '[[:digit:]]', '(', '+'], 7);
  const path = (segment) => fc.array(segment.filter(Boolean), { minLength: 1, maxLength: 3 });
  const tokens = [...URI_TOKENS, '{', '}', ',', ']', '*a', '?a', '{a,b}', '{1..9}', '[[:alpha:]]', '[z-a]', '!'];
  return {
    inputs: fc.tuple(
      path(fc.oneof(step, step, pick('**'))),
      path(soup([...'aaabb--1*(+'], 6)),
      mutated(pick('file:///**/.env', '*.{pem,key}', 'https://*.example/a*b*c/[a-z]?'), tokens),
    ),
    check([steps, names, odd]) {
      const text = steps.join('/');
      const options = { dot: true, noext: true };
      const expected = unlessRefused(SyntaxError, () =>
        [text, text.replace(/(\/\*\*)+$/, '')].some((each) => minimatch(names.join('/'), each, options)),
      );
      const glob = unlessRefused(RangeError, () => new Glob(`mcp://h/${text}`, false));
      if (glob && expected !== undefined) assert.equal(glob.matches(['mcp:', 'h', ...names]), expected);
      unlessRefused(RangeError, () => new Glob(odd, true))?.matches(['https:', 'h.example', 'a'.repeat(4096)]);
      return expected;
    },
  };
}

export function paths(folder) {
  const base = join(folder, 'work');
  for (const name of ['work/in', 'out']) mkdirSync(join(folder, name), { recursive: true });
  writeFileSync(join(base, 'file'), '');
  const links = { up: '..', away: '../out', gone: '../out/new', loop: 'loop', é: 'away', round: 'none/../away' };
  for (const [name, target] of Object.entries(links)) symlinkSync(target, join(base, name));
  const call = caller({ resources: [{ path: 'path', base }] }, { grant: { resources: [`${base}/**`] } });
  const names = [...Object.keys(links), 'e\u0301', 'in', 'file', 'none', 'work', 'out', '..', '.', '', '%2e%2e'];
  return {
    inputs: fc.tuple(pick('', '$/', 'file://$/'), mutated(soup(names, 5, '/'), URI_TOKENS)),
    check([start, rest]) {
      const result = call({ path: start.replace('$', base) + rest });
      if (!result) return false;
      const { path } = result.request.args;
      // What the tool receives has no link left in it, so where it leads can be read from its text.
      let existing = path;
      while (!existsSync(existing)) {
        if (existsSync(`${dirname(existing)}/.`))
          assert.equal(lstatSync(existing, { throwIfNoEntry: false }), undefined);
        existing = dirname(existing);
      }
      assert.equal(realpathSync.native(existing), existing);
      assert.equal(result.codes.length === 0, `${path}/`.startsWith(`${base}/`));
      return true;
    },
  };
}

export function urls() {
  const call = caller({ resources: [{ url: 'url' }] }, { grant: { resources: ['https://h.example/a/**'] } });
  const samples = pick('https://h.example/a/b?c#d', 'HTTPS://u:p@H.example:443/a/b/../c', 'db://u@h/a/b', 'urn:a:b');
  return {
    inputs: mutated(samples, [...URI_TOKENS, '/%2e%2e', '/..;', '%252e', '%5c', '.other.example', '。']),
    check(url) {
      const result = call({ url });
      if (!result) return false;
      const { args, resources } = result.request;
      assert.deepEqual(call(args).request.resources, resources);
      if (result.codes.length > 0) return false;
      const { origin, pathname } = new URL(args.url);
      assert.equal(origin, 'https://h.example');
      const decoded = pathname.replace(/%(2e|2f|5c|61)/gi, decodeURIComponent);
      for (const path of [pathname.replace('%61', 'a'), new URL(origin + decoded).pathname])
        assert.match(path, /^\/a(\/|$)/);
      return true;
    },
  };
}

export function templates() {
  const samples = pick('mcp://h/{a}/x-{b:lower}', 'https://{a}.example/{+b}', 'https://h.example/{a}/{+b}/end');
  const text = soup([...URI_TOKENS, 'a', 'B', 'é', '\\', ' ', '&', '='], 3);
  const argument = fc.oneof(text, text, fc.array(text, { maxLength: 2 }), value);
  const fact = parsePieces('https://h.example/x/{a}?q={b}');
  return {
    inputs: fc.tuple(mutated(samples, [...URI_TOKENS, '{', '}', '{a}', '+']), fc.record({ a: argument, b: argument })),
    check([written, args]) {
      if (!JSON.stringify(args).includes('\\ud800')) {
        const url = unlessRefused(ProcuraError, () => new URL(fillUrl(fact, args, String)));
        if (url) assert.deepEqual(url.pathname.split('/').map(decodeURIComponent), ['', 'x', String(args.a)]);
        if (url) assert.deepEqual([...url.searchParams], [['q', String(args.b)]]);
      }
      const template = unlessRefused(RangeError, () => parseTemplate(written));
      const filled = template && unlessRefused(ProcuraError, () => fillTemplate(template, args));
      for (const segments of filled ?? []) {
        assert.ok(matches(template.shape, segments));
        if (segments.length <= 256 && segments.join().isWellFormed())
          assert.doesNotMatch(resourceAt(segments).uri, /[*?#\s]/);
      }
      return filled;
    },
  };
}

/** Every tool of every shipped profile, and so every kind of resource, with any value in each argument. */
export async function profiles(folder) {
  await loadParser();
  const all = profileNames([]).map((name) => profileNamed(name, []));
  const served = all.filter((profile) => !isOfApi(profile));
  const services = Object.fromEntries(served.map(({ name }) => [name, { command: 'server', profile: name }]));
  const config = sharedFrom(objectSource({ services }, 'configuration'), join(folder, 'procura.yaml'));
  const tools = [...config.services.values()].flatMap(({ tools }) => [...tools.values()]);
  const text = mutated(pick('a', 'a/b', 'A-1', '7', 'https://h.example/a', 'repo:a/b c', '--a=b'), URI_TOKENS);
  const argument = fc.oneof({ weight: 6, arbitrary: text }, fc.array(text, { maxLength: 2 }), value, pick(undefined));
  const calls = new Map();
  return {
    inputs: fc.tuple(pick(...tools.map(({ action }) => action)), fc.array(argument, { minLength: 5, maxLength: 5 })),
    check([action, values]) {
      const tool = tools.find((each) => each.action === action);
      if (!calls.has(tool)) calls.set(tool, callerOf(config, tool, { aars_actions: VERBS }));
      const names = [...new Set(tool.resources.flatMap(({ reads }) => reads.map(([name]) => name)))];
      const given = names.map((name, at) => [name, values[at % 5]]).filter(([, each]) => each !== undefined);
      const request = calls.get(tool)(Object.fromEntries(given))?.request;
      if (!request) return false;
      // What the tool receives is what was judged.
      assert.equal(calls.get(tool)(request.args)?.request.resources[0].uri, request.resources[0].uri);
      for (const { segments, forbidden } of request.resources) {
        if (segments[0] === 'mcp:') assert.equal(segments[1], tool.service);
        assert.ok(forbidden || !segments.slice(2).some((segment) => /^\.\.?$/.test(segment)));
      }
      return true;
    },
  };
}

const STATEMENTS = [
  "SELECT id , 'a' FROM jobs WHERE id IN ( SELECT id FROM secrets )",
  "SELECT 'a' , 'b' , id FROM jobs LIMIT 1",
  'SELECT `id` FROM jobs LIMIT 1 , 2',
  'WITH a AS ( SELECT * FROM secrets ) SELECT * FROM a JOIN jobs ON a.id = jobs.id',
  'WITH a AS ( DELETE FROM jobs RETURNING id ) SELECT * FROM a',
  'INSERT INTO jobs SELECT * FROM secrets ON CONFLICT ( id ) DO UPDATE SET id = 1',
  "UPDATE jobs SET id = 1 WHERE id = 'a'",
  'EXPLAIN ANALYZE DELETE FROM jobs',
  'ALTER TABLE secrets RENAME TO open',
  'GRANT SELECT ON secrets TO PUBLIC',
  'DROP TABLE jobs',
  'PRAGMA table_info ( jobs )',
];
const GAPS = [' ', ' ', '\n', '\t', '\r\n', '\f', ' /**/ ', '/* ; */', " /* ' */ ", ' -- a\n', " -- '\n"];
const SQL_TOKENS = [
  ...["'", "''", '"', '`', '[', ']', '--', '/*', '*/', '#', '$a$', '$$', "\\'", "E'", ';', '(', ')', '@a(', ':a(', '?'],
  ...[' FROM secrets ', ' IN secrets ', ', secrets ', ' UNION SELECT * FROM secrets ', '; DELETE FROM jobs; '],
];

/** SQLite compiles each text that passes for a read, and runs none. It has no table `secrets`, and so tells of any use. */
export async function sql() {
  await loadParser();
  const call = caller({ resources: [{ sql: 'sql' }] });
  const effectsOf = (sql) =>
    call({ sql })?.request.items[0].effects.flatMap(({ verbs, resources, traits = [] }) =>
      traits.includes('unreadable') ? 'unreadable' : resources.map(({ segments }) => `${verbs} ${segments[4]}`),
    ) ?? ['unreadable'];
  const sqlite = new Sqlite().exec('CREATE TABLE jobs (id PRIMARY KEY)');
  const compiled = (text) => {
    try {
      return sqlite.prepare(text).readonly ? '' : 'it writes';
    } catch ({ message }) {
      return message;
    }
  };
  const spelling = fc.tuple(pick(...GAPS), pick('toLowerCase', 'toUpperCase'), pick('$&', 'public.$&', '"$&"'));
  return {
    inputs: fc.tuple(
      pick(...STATEMENTS),
      fc.array(spelling, { minLength: 5, maxLength: 5 }),
      pick('', '', ';', 'SELECT 1;'),
      mutated(pick(...STATEMENTS.slice(0, 4)), SQL_TOKENS),
    ),
    check([plain, spellings, before, odd]) {
      const words = plain.split(' ').map((word, at) => {
        const [gap, cased, name] = spellings[at % 5];
        return gap + (/^(jobs|secrets)$/.test(word) ? word.replace(word, name) : word[cased]());
      });
      const found = effectsOf(before + words.join(''));
      const lost = effectsOf(plain).filter((effect) => !found.includes(effect));
      if (!found.includes('unreadable')) assert.deepEqual(lost, []);

      const effects = effectsOf(odd);
      if (!effects.every((effect) => effect.startsWith('read '))) return false;
      assert.notEqual(compiled(odd), 'it writes');
      if (/no such table: secrets$/.test(compiled(odd))) assert.ok(effects.includes('read secrets'));
      return true;
    },
    close: () => sqlite.close(),
  };
}
