/** What Procura writes of others' text: replies, spreadsheets, lines of the log, its journal and its index. */
import assert from 'node:assert/strict';
import fc from 'fast-check';
import { erased, lineOf, seqOf } from '../../dist/core/records/line.js';
import { clausesOf, meets } from '../../dist/core/records/terms.js';
import { BLOCK_RECORDS, Block, Entries, printsOf } from '../../dist/deployment/log-index/block.js';
import { CSV_HEADER, csvRow } from '../../dist/evidence/csv.js';
import { leafOf } from '../../dist/evidence/format.js';
import { bodyOf, Hot } from '../../dist/store/hot.js';
import { stampOf } from '../../dist/store/rows.js';
import { Masker } from '../../dist/util/masker.js';
import { secretsInFile } from '../../dist/util/secret-values.js';
import { MASK } from '../../dist/util/secrets.js';
import { mutated, pick, soup, value, word } from '../inputs.js';
import { NOW_MS } from '../subjects.js';

/** Secret files, as each would hold a value. */
const FILES = [
  (secret) => ['.env', `A=1\nAPI_TOKEN='${secret}'\n`],
  (secret) => ['.env', `export DB_PASSWORD='${secret}' # the database\r\n`],
  (secret) => ['.env', `DATABASE_URL=postgres://u:${encodeURIComponent(secret)}@h.example/db\n`],
  (secret) => ['credentials.json', JSON.stringify({ a: [{ client_secret: secret }] })],
  (secret) => ['credentials.json', `\ufeff${JSON.stringify({ client_secret: secret })}`],
  (secret) => ['secrets.yaml', `db:\n  password: ${JSON.stringify(secret)} # ours\r\n`],
  (secret) => ['.netrc', `machine h.example login u password ${secret}\n`],
];
const ENCODINGS = [String, encodeURIComponent, (text) => JSON.stringify(text).slice(1, -1)];
const WRITERS = [
  JSON.stringify,
  (reply) => JSON.stringify(reply, null, 2).replaceAll('/', '\\/'),
  (reply) =>
    JSON.stringify(reply).replace(/[é<&Z]/g, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`),
];

/** A secret of a file is in no reply, however the server writes its JSON, and a reply without one is unchanged. */
export function masks() {
  const part = soup([...'aZ9-_./+=&<$#"\\é'], 4);
  return {
    inputs: fc.tuple(
      fc.tuple(part, part).map(([start, end]) => `k${start}7Qx2mZ81${end}v`),
      fc.tuple(fc.nat(FILES.length - 1), fc.nat(ENCODINGS.length - 1), fc.nat(WRITERS.length - 1)),
      fc.tuple(pick('text', 'id', 'data'), word, word, value, fc.boolean()),
    ),
    check([secret, [file, encoding, writer], [name, before, after, rest, isShown]]) {
      const masker = new Masker(secretsInFile(...FILES[file](secret)));
      const reply = (shown) => ({ rest, [name]: `${before} ${shown} ${after}` });
      const json = WRITERS[writer](reply(isShown ? ENCODINGS[encoding](secret) : ''));
      if (isShown) assert.deepEqual(JSON.parse(masker.json(json)), reply(MASK));
      else assert.equal(masker.json(json), json);
      return isShown;
    },
  };
}

/** A row has its own number of cells, and no spreadsheet finds a formula in it, whether it splits at , or at ;. */
export function cells() {
  const text = mutated(soup([...'=+-@＝;,"\'', 'a', '1', 'TRUE', '\t', ' '], 5));
  return {
    inputs: fc.record({ actor: text, reason: text, reference: text, chain: fc.array(text, { maxLength: 2 }) }),
    check(record) {
      const row = csvRow({ type: 'transition', ...record });
      const found = Array.from(
        `${row},`.matchAll(/(?:"((?:[^"]|"")*)"|([^",]*)),/gy),
        ([, quoted, bare]) => quoted ?? bare,
      );
      assert.equal(found.length, CSV_HEADER.split(',').length);
      assert.doesNotMatch(row, /[\r\n\0]/);
      for (const cell of [...found, ...row.split(';')]) assert.doesNotMatch(cell, /^[\s"]*[=+\-@＝]/);
      return !row.includes("'");
    },
  };
}

/** No text can pose as a part of a line. An erasure takes the parts, and leaves the lasting members and the leaf. */
export function erasures() {
  const marks = [',"salt":"', ',"noteSalt":"', ',"erased":"', ',"seq":1,"time":', '"}', '\\', 'salt'];
  const text = soup(marks, 3);
  const member = fc.oneof(text, value, fc.dictionary(pick('a', 'salt', 'noteSalt', 'leaf', 'seq'), text));
  return {
    inputs: fc.tuple(
      text,
      fc.record({ grant: member, statement: member }),
      fc.oneof(pick({}), fc.record({ note: text, args: member }, { requiredKeys: [] })),
    ),
    check([tenant, lasting, parts]) {
      const line = lineOf(tenant, stampOf(7, NOW_MS), { type: 'decision', ...parts, ...lasting });
      const has = (text, members) => {
        const { grant, statement, note, args } = JSON.parse(text);
        assert.equal(JSON.stringify({ grant, statement, note, args }), JSON.stringify({ ...lasting, ...members }));
        assert.deepEqual([seqOf(text), leafOf(text)], [7, leafOf(line)]);
      };
      has(line, { note: parts.note, args: parts.args });
      has(erased(line, 'note'), { args: parts.args });
      has(erased(erased(line, 'note')), {});
      return erased(line) !== line;
    },
  };
}

/** Another process reads from a journal's entries the rows that their writer had. */
export function journal() {
  const row = fc.record({
    id: word,
    lookup: fc.option(word),
    due: fc.option(fc.nat()),
    body: value.map(JSON.stringify),
  });
  const changes = fc.record({
    puts: fc.array(fc.tuple(pick('a', 'b'), row), { maxLength: 3 }),
    removals: fc.array(fc.tuple(pick('a', 'b'), word), { maxLength: 2 }),
  });
  return {
    inputs: fc.array(changes, { maxLength: 3 }),
    check(commits) {
      const [writer, reader] = [new Hot(), new Hot()];
      for (const [at, each] of commits.entries()) {
        const entry = { position: at + 1, stamp: '', body: bodyOf(each) };
        writer.follow(entry, each);
        reader.follow({ ...entry, body: Buffer.from(entry.body).toString() });
      }
      const rowsOf = (hot) => JSON.stringify(['a', 'b'].map((table) => hot.merge({ table, by: 'all' }, [], 0)));
      assert.equal(rowsOf(reader), rowsOf(writer));
      return reader.rows > 0;
    },
  };
}

/** A block that was written in two steps finds the records that a plain search does. */
export function blocks() {
  const name = pick('a', 'b', 'a b', '', 'é', 'x'.repeat(129), 'x'.repeat(130));
  const place = fc.oneof(fc.nat(BLOCK_RECORDS - 1), pick(0, 31, 32, 1023, 1024, BLOCK_RECORDS - 1));
  const record = fc.record({ place, actor: name, grant: name, chain: fc.array(name, { maxLength: 3 }) });
  return {
    inputs: fc.tuple(
      fc.uniqueArray(record, { selector: (each) => each.place, maxLength: 12, size: 'max' }),
      fc.nat(12),
      fc.record({ actor: fc.array(name, { minLength: 1, maxLength: 3 }), under: name }, { requiredKeys: ['actor'] }),
    ),
    check([given, cut, terms]) {
      const records = given
        .map((each) => ({ ...each, type: 'grant.issued', time: '2030' }))
        .sort((a, b) => a.place - b.place);
      const shards = new Map();
      for (const step of [records.slice(0, cut), records.slice(cut)]) {
        const entries = new Entries();
        for (const each of step) entries.add(each.place, each);
        for (const [shard, text] of entries.shards()) shards.set(shard, (shards.get(shard) ?? '') + text);
      }
      const expected = records.filter((each) => meets(each, clausesOf(terms))).map((each) => each.place);
      assert.deepEqual(new Block(shards, 0, 0, BLOCK_RECORDS).select(printsOf(clausesOf(terms))), expected);
      return expected.length > 0;
    },
  };
}
