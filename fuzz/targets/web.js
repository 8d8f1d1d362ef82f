/** What comes in requests, and where requests may go. Nothing here opens a connection or looks a name up. */
import assert from 'node:assert/strict';
import fc from 'fast-check';
import pg from 'pg';
import { loadConfig } from '../../dist/deployment/config/config.js';
import { readArguments, writeArguments } from '../../dist/gateways/http/arguments.js';
import { Typing } from '../../dist/gateways/http/typing.js';
import { ProcuraError } from '../../dist/index.js';
import { Apps, register } from '../../dist/server/consent/apps.js';
import { answerTo, askerOf, authorizationOf } from '../../dist/server/consent/request.js';
import { OAuthError } from '../../dist/server/identity/error.js';
import { parametersIn } from '../../dist/server/identity/parameters.js';
import { tlsOf } from '../../dist/store/postgres/tls.js';
import { bare, isInternal } from '../../dist/util/addresses.js';
import { canonical } from '../../dist/util/json.js';
import { grafted, mutated, pick, soup, unlessRefused, word } from '../inputs.js';

const URL_TOKENS = ['/', '.', '..', '?', '#', '@', ':', '&', '=', '+', ';', '%', '%00', '%2e', '%5B', '%ff', '[', ']'];

const refusing = (Declared) => (error) => (error instanceof Declared ? undefined : Promise.reject(error));

const FORM = 'application/x-www-form-urlencoded';
const PART = (head, text) => `--b\r\nContent-Disposition: form-data; ${head}\r\n\r\n${text}\r\n`;
const SCHEMA = { properties: { amount: { type: 'number' }, tags: { type: 'array' }, meta: { type: 'object' } } };

/** The arguments that rules see are those of the request that leaves, and it has the fields that came. */
export function forms() {
  const route = 'POST /a/{id}?q';
  const tools = {
    guessed: { route, verbs: ['read'] },
    typed: { route: route.replace('/a', '/b'), verbs: ['read'], schema: SCHEMA },
    parts: { route: route.replace('/a', '/c'), verbs: ['read'], http: { body: 'multipart' } },
  };
  const { services, limits } = loadConfig({ services: { s: { api: 'https://h.example', tools } } });
  const name = fc
    .tuple(pick('amount', 'Amount', 'tags', 'meta', 'q', 'a'), soup(['[]', '[0]', '[1]', '[a]', '[01]', '[a.b]'], 2))
    .map((parts) => parts.join(''));
  const text = pick('5', '5.50', '-0', '007', '1e3', '9007199254740993', 'true', '', 'a b', 'é', 'a\nb', '--b');
  const fields = fc.array(fc.tuple(name, text, pick('', '', '; filename="a.txt"')), { maxLength: 4 });
  const encoded = fields.map((all) => String(new URLSearchParams(all.map((field) => field.slice(0, 2)))));
  const parts = fields.map(
    (all) => `${all.map(([name, text, file]) => PART(`name="${name}"${file}`, text)).join('')}--b--`,
  );
  const message = (tool, type, body) =>
    fc.tuple(pick(tool), pick(type), mutated(body, URL_TOKENS), mutated(pick('', 'q=1', 'q[]=1&q[]=2'), URL_TOKENS));
  // A number may leave in another spelling.
  const fieldsIn = async ({ type, bytes }, query) =>
    [...(await new Response(bytes, { headers: { 'content-type': type } }).formData()), ...new URLSearchParams(query)]
      .map(([name, value]) =>
        [name, value.name ?? (/^-?\d[\d.e]*$/.test(value) ? Number(value) : value), value.size].join(),
      )
      .sort();
  return {
    inputs: fc.oneof(
      message('guessed', FORM, encoded),
      message('typed', FORM, encoded),
      message('parts', 'multipart/form-data; boundary=b', parts),
    ),
    async check([name, type, text, query]) {
      const tool = services.get('s').tools.get(name);
      const terms = { tool, typing: Typing.of(tool, () => []), limits };
      // Node's server takes only ASCII in a request's target.
      const given = {
        segments: ['a', '1'],
        query: encodeURI(query.toWellFormed()).replaceAll('%25', '%'),
        headers: {},
      };
      const body = { type, bytes: Buffer.from(text) };
      const { args, ...spelling } =
        (await readArguments(terms, { ...given, body }).catch(refusing(ProcuraError))) ?? {};
      if (!args) return false;
      const leaving = writeArguments({ ...terms, ...spelling }, args);
      assert.equal(canonical((await readArguments(terms, leaving)).args), canonical(args));
      if (/^[^\ufeff]/.test(text))
        assert.deepEqual(await fieldsIn(leaving.body, leaving.query), await fieldsIn(body, given.query));
      return true;
    },
  };
}

/** Whatever a client registers and asks, a browser takes the code to where it registered, by https or on loopback. */
export function authorizations() {
  const origin = 'https://procura.example';
  const apps = new Apps({ shared: { clients: {} }, configOf: async () => undefined });
  const uris = ['https://app.example/back?a=1', 'http://127.0.0.1:8000/back', 'http://localhost/', 'http://[::1]:1/a'];
  const uri = mutated(pick(...uris), [...URL_TOKENS, '.other.example', ':80', '&code=a']);
  const rest = `response_type=code&code_challenge_method=S256&code_challenge=${'a'.repeat(43)}&resource=${origin}/mcp/s`;
  const place = ({ protocol, hostname, port, pathname }) => [
    protocol,
    hostname,
    protocol === 'https:' && port,
    pathname,
  ];
  return {
    inputs: fc.tuple(
      grafted({ client_name: 'App', redirect_uris: uris }, fc.oneof(uri, word, pick(null, 1, []))),
      uri,
      word,
      mutated(pick(rest), [...URL_TOKENS, '&state=', '&redirect_uri=']),
    ),
    async check([metadata, redirect_uri, state, more]) {
      const { client_id, redirect_uris } = unlessRefused(OAuthError, () => register(metadata)) ?? {};
      const query = `${new URLSearchParams({ client_id, redirect_uri, state })}&${more}`;
      const parameters = client_id && unlessRefused(OAuthError, () => parametersIn(query));
      const asker = parameters && (await askerOf(apps, parameters, origin).catch(refusing(OAuthError)));
      if (!asker) return false;
      const back = new URL(answerTo(asker, { code: 'the code' }));
      assert.ok(redirect_uris.some((each) => String(place(new URL(each))) === String(place(back))));
      assert.match(back.href, /^https:\/\/[^@/]+\/|^http:\/\/(localhost|127(\.\d+){3}|\[::1\])[:/]/);
      assert.equal(back.searchParams.getAll('code').at(-1), 'the code');
      assert.equal(
        back.searchParams.getAll('state').at(-1),
        asker.state ?? new URL(asker.redirectUri).searchParams.getAll('state').at(-1),
      );
      const asked = unlessRefused(OAuthError, () => authorizationOf(asker, parameters));
      if (asked) assert.ok(asked.resource.startsWith(`${origin}/`) && asked.challenge.length === 43);
      return asked;
    },
  };
}

/** An address is as internal in any spelling that a URL takes as it is in dots. */
export function addresses() {
  const octet = fc.oneof(fc.nat(255), pick(0, 10, 16, 31, 64, 100, 127, 168, 169, 172, 192, 254));
  const isPrivate = ([a, b]) =>
    [0, 10, 127].includes(a) || (a === 172 && b >> 4 === 1) || ['192,168', '169,254'].includes(`${a},${b}`);
  return {
    inputs: fc.tuple(fc.tuple(octet, octet, octet, octet), mutated(pick('8.8.8.8', '::1', 'fe80::1%1'), URL_TOKENS)),
    check([octets, odd]) {
      const [dotted, hex] = [octets.join('.'), Buffer.from(octets).toString('hex')];
      const groups = `${hex.slice(0, 4)}:${hex.slice(4)}`;
      const alike = [`0x${hex}`, `${Number(`0x${hex}`)}`, `${dotted}.`, `[::FFFF:${dotted}]`, `[64:ff9b::${groups}]`];
      const isFenced = (host) => isInternal(bare(new URL(`http://${host}`).hostname));
      for (const host of alike) assert.equal(isFenced(host), isInternal(dotted), host);
      for (const host of [`[::${groups}]`, `[2002:${groups}::]`, `[::ffff:0:${groups}]`])
        assert.ok(isFenced(host), host);
      assert.ok(isInternal(dotted) || !isPrivate(octets));
      assert.ok(isInternal(odd) || /^(\d+(\.\d+){3}|[23][\da-f]{3}:.*)$/.test(odd));
      return !isInternal(dotted);
    },
  };
}

/** node-postgres, which is only constructed, finds the same database in what is left of a URL, and no word on TLS. */
export function databases() {
  const settings = [
    ...['sslmode=disable', 'sslmode=prefer', 'sslmode=require', 'sslmode=verify-full', 'sslmode=', 'ssl=true', 'ssl=0'],
    ...['ssl%6dode=no-verify', 'channel_binding=require', 'application_name=a+b', 'options=-c%20a%3Db', 'host=/run'],
  ];
  const start = pick('postgres://u:p%40ss@h.example:5432/db?', 'postgresql://u:p w@[::1]/db?', 'postgres:///db?');
  const targetOf = (connectionString) => {
    const { host, port, user, password, database, options } = new pg.Client({ connectionString }).connectionParameters;
    return { host, port, user, password, database, options };
  };
  return {
    inputs: mutated(
      fc.tuple(start, soup(settings, 3, '&')).map((parts) => parts.join('')),
      URL_TOKENS,
    ),
    check(url) {
      const tls = unlessRefused(Error, () => tlsOf(url));
      const target = tls && unlessRefused(Error, () => targetOf(tls.connectionString));
      if (!target || !/^postgres(ql)?:\/\//.test(url)) return false;
      assert.equal(new pg.Client({ connectionString: tls.connectionString, ssl: tls.ssl }).ssl, tls.ssl);
      // It decodes a URL that has a # or a stray %, or is not plain ASCII in a way of its own.
      if (!/[^!-~]|#|%(?![\da-f]{2})/i.test(url))
        assert.deepEqual(target, targetOf(url.replace(/(?<=^[^?]*\?(.*&)?)ssl/g, 'a')));
      const mode = URL.parse(url)?.searchParams.getAll('sslmode').at(-1);
      if (mode === 'require' || mode === 'verify-full') assert.ok(tls.ssl.rejectUnauthorized && !tls.isOptional);
      return true;
    },
  };
}
