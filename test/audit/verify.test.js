import { createHash, createPublicKey, verify as verifySignature } from 'node:crypto';
import { cpSync, existsSync } from 'node:fs';
import Database from 'better-sqlite3';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { DATABASE_FILE } from '../../src/store/store.ts';
import { refusalOf } from '../support/guarded.js';
import { project, records } from '../support/project.js';
import { audited } from './support.js';

function sql(site, statement) {
  const database = new Database(site.path('.procura', DATABASE_FILE));
  database.exec(statement);
  database.close();
}

const DAMAGE = {
  change(lines, at, salt) {
    const line = Buffer.from(lines[at]);
    line[salt % line.length] ^= 1 << (salt % 8);
    return lines.with(at, line);
  },
  drop: (lines, at) => lines.toSpliced(at, 1),
  swap(lines, at, salt) {
    const other = at + 1 + (salt % (lines.length - at - 1));
    return other < lines.length ? lines.with(at, lines[other]).with(other, lines[at]) : lines.slice(0, at);
  },
  insert: (lines, at, salt) => lines.toSpliced(at, 0, lines[(at + 1 + (salt % (lines.length - 1))) % lines.length]),
  cut: (lines, at) => lines.slice(0, at),
};

test('whichever line of an export is changed, dropped, swapped, added or cut off, verification names it', async () => {
  const { payMany, exported, verify, evidence } = await audited();
  await payMany(90);
  await evidence.rotateKey();
  const lines = await exported();
  expect(await verify(lines)).toMatchObject({ verified: true, records: 272 });

  const seqs = lines.map((line) => JSON.parse(line).seq);
  const others = [...seqs.keys()].filter((at) => seqs[at] === undefined);
  expect(others).toHaveLength(4);
  const place = fc.oneof(fc.nat(lines.length - 1), fc.constantFrom(...others, 0, lines.length - 1));
  await fc.assert(
    fc.asyncProperty(fc.constantFrom(...Object.keys(DAMAGE)), place, fc.nat(), async (kind, at, salt) => {
      const damaged = DAMAGE[kind](lines, at, salt).flatMap((line) => [Buffer.from(line), Buffer.from('\n')]);
      const result = await verify(Buffer.concat(damaged));
      expect(result).toMatchObject({ verified: false, line: at + 1 });
      if (seqs[at] !== undefined) expect(result.problem).toContain(`record ${seqs[at]}`);
    }),
    { seed: 6, numRuns: 250 },
  );
});

test('nothing passes that the key does not vouch for, and a file that was only saved again still does', async () => {
  const { pay, exported, verify, site, key } = await audited();
  await pay();
  const lines = await exported();
  const other = (await site.open({ tenant: 'other' })).evidence;
  const { file, records } = await other.export(site.path('other.jsonl'));
  expect(records).toBe(0);
  expect(await other.verify(file, { key: await other.key() })).toMatchObject({ verified: true });
  expect((await other.verify(file, { key })).problem).toMatch(/another tenant/);

  const text = `${lines.join('\n')}\n`;
  expect((await verify('')).problem).toMatch(/empty/);
  expect((await verify([...lines, lines.at(-1)])).problem).toMatch(/added after/);
  expect((await verify(`${text}\n`)).problem).toMatch(/added after/);
  expect((await verify(text.slice(0, -30))).problem).toMatch(/record 3 was edited or cut off/);
  expect((await verify(Buffer.from(`\ufeff${text}`, 'utf16le'))).problem).toMatch(/UTF-16/);
  expect(await verify(`\ufeff${text.replaceAll('\n', '\r\n')}`)).toMatchObject({ verified: true, records: 4 });
});

test('a key and a checkpoint are what a reader of the published formats expects', async () => {
  const { evidence, key, exported } = await audited();
  const sha256 = (...parts) => parts.reduce((hash, part) => hash.update(part), createHash('sha256')).digest();
  const [, name, id, encoded] = /^([^+\s]+)\+([0-9a-f]{8})\+(\S+)$/.exec(key);
  const typed = Buffer.from(encoded, 'base64');
  expect([typed[0], sha256(name, '\n', typed).toString('hex', 0, 4)]).toEqual([1, id]);

  const text = `${name}\n1\n${sha256('\0', (await exported())[2]).toString('base64')}\n`;
  const [before, signed] = (await evidence.checkpoint()).split(`\n— ${name} `);
  const signature = Buffer.from(signed, 'base64');
  const jwk = { kty: 'OKP', crv: 'Ed25519', x: typed.toString('base64url', 1) };
  expect([before, signature.toString('hex', 0, 4)]).toEqual([text, id]);
  const publicKey = createPublicKey({ key: jwk, format: 'jwk' });
  expect(verifySignature(null, Buffer.from(text), publicKey, signature.subarray(4))).toBe(true);
});

test('after a rotation an export verifies with either key, unless the old one was revoked', async () => {
  const { evidence, exported, verify, pay } = await audited();
  const checkpoint = await evidence.checkpoint();
  const key = await evidence.rotateKey();
  await pay();
  const lines = await exported();
  expect(await verify(lines)).toMatchObject({ verified: true });
  expect(await verify(lines, { key, checkpoint })).toMatchObject({ verified: true, extends: 1 });
  const newest = await evidence.rotateKey({ revoke: true });
  expect((await verify(await exported())).problem).toMatch(/another key signed it/);
  expect(await verify(await exported(), { key: newest })).toMatchObject({ verified: true });
});

test('an earlier checkpoint exposes a store that was restored and then told another story', async () => {
  const { site, procura, key, worker } = await audited();
  await procura.close();
  cpSync(site.path('.procura'), site.path('backup'), { recursive: true });
  const story = async (name, payments) => {
    cpSync(site.path('backup'), site.path('.procura'), { recursive: true });
    const { procura, pay } = await worker();
    for (let count = 0; count < payments; count++) await pay();
    const { file } = await procura.evidence.export(site.path(name));
    await procura.close();
    return file;
  };
  const checkpoint = await story('first', 2);
  for (const payments of [1, 2, 3]) {
    const file = await story('second', payments);
    expect(await procura.evidence.verify(file, { key })).toMatchObject({ verified: true });
    expect((await procura.evidence.verify(file, { key, checkpoint })).problem).toMatch(/history was rewritten/);
  }
});

test.for([
  ["UPDATE evidence SET body = replace(body, '10.00', '1.00')", /records 0 to 3/],
  ['DELETE FROM evidence WHERE seq = 3', /records 0 to 3/],
  ["UPDATE checkpoints SET body = json_set(body, '$.size', 2)", /not the one that was last signed/],
  ["UPDATE policies SET body = replace(body, 'allow', 'deny')", /the policy sha256/],
  ['DELETE FROM checkpoints; DELETE FROM evidence WHERE seq = 1', /lost record 1/],
  ['UPDATE evidence SET seq = 9000 WHERE seq = 3; DELETE FROM checkpoints', /lost record 4/],
])('once a process has closed, an export notices: %s', async ([statement, message]) => {
  const { site, procura, pay } = await audited();
  await pay();
  await procura.close();
  sql(site, statement);
  const error = await refusalOf((await site.open()).evidence.export(site.path('export.jsonl')));
  expect(error).toMatchObject({ reasonCodes: ['EVIDENCE_ALTERED'], message: expect.stringMatching(message) });
  expect(existsSync(site.path('export.jsonl'))).toBe(false);
});

test('a replay finds a decision that was changed before it was signed', async () => {
  const { site, pay, exported, verify } = await audited({ rules: [{ name: 'never', effect: 'deny' }] });
  await Promise.all([pay(), pay(), pay({ amount: 'none' })]);
  sql(
    site,
    `UPDATE evidence SET body = json_set(body, '$.effect', 'allow', '$.reasonCodes', json('[]'))
     WHERE seq = (SELECT max(seq) FROM evidence WHERE body LIKE '%POLICY_DENIED%')`,
  );
  const lines = await exported();
  expect(await verify(lines)).toMatchObject({ verified: true });
  expect(await verify(lines, { replay: true })).toMatchObject({
    verified: false,
    problem: expect.stringMatching(/says allow .* gives deny/),
    replay: { same: 1, different: 1, undecided: 1 },
  });
});

test('an auditor verifies with the command alone, in a folder that has nothing else', async () => {
  const { site, pay } = await audited();
  const { decisionId } = await pay({ invoice: 'a\u202eb' });
  const [key, checkpoint, receipt] = await Promise.all(
    [['key'], ['checkpoint'], ['receipt', decisionId]].map((args) => site.cli(['evidence', ...args])),
  );
  expect(key.stdout).toMatch(/^\S+\n$/);
  const office = project({ key: key.stdout, checkpoint: checkpoint.stdout, receipt: receipt.stdout, empty: '' });
  expect((await site.cli(['keys', 'rotate', '--evidence', '--json'])).json.key).not.toBe(key.stdout.trim());
  await site.cli(['evidence', 'export', office.path('log')]);

  const verify = (...args) => office.cli(['evidence', 'verify', ...args]);
  const [whole, one, empty, missing] = await Promise.all([
    verify('log', '--key', 'key', '--checkpoint', 'checkpoint', '--replay', '--json'),
    verify('receipt', '--key', key.stdout.trim()),
    verify('empty', '--key', 'key'),
    verify('missing', '--key', 'key'),
  ]);
  expect(whole).toMatchObject({ code: 0, json: { verified: true, records: 5, extends: 4, replay: { same: 1 } } });
  expect(one).toMatchObject({ code: 0, stdout: expect.stringMatching(/Outcome +committed/) });
  expect([empty.code, missing.code]).toEqual([1, 2]);
  expect(existsSync(office.path('.procura'))).toBe(false);
});

test('a receipt fails without any one of its lines', async () => {
  const { pay, evidence, verify, procura } = await audited();
  const { receipt } = await evidence.receipt((await pay()).decisionId);
  expect(await records(procura)).toHaveLength(4);
  expect(await verify(JSON.stringify({ receipt }, null, 2))).toMatchObject({ verified: true, records: 4 });
  for (const at of receipt.keys())
    expect(await verify(JSON.stringify({ receipt: receipt.toSpliced(at, 1) }))).toMatchObject({ line: at + 1 });
  expect(await verify(JSON.stringify({ receipt: receipt.slice(0, -2) }))).toMatchObject({ record: 3 });
  expect(await verify(JSON.stringify({ receipt, note: 'unsigned' }))).toMatchObject({ verified: false });
});

test('a file built to exhaust the verifier is refused with a cause', async () => {
  const { exported, verify, site } = await audited();
  const lines = await exported();
  const nested = `"checkpoint":${'['.repeat(100_000)}${']'.repeat(100_000)}}`;
  for (const [content, cause] of [
    [[lines[0].replace(/"checkpoint":"[^"]*"}$/, nested)], /not the header/],
    [[lines[0], `{"leaves":[${'{},'.repeat(10_000_000)}{}]}`], /the proof that comes before record 0/],
    [`{${'\n'.repeat(1_000_000)}`, /more than 100000 lines/],
  ]) {
    expect(await verify(content)).toMatchObject({ verified: false, problem: expect.stringMatching(cause) });
  }
  for (const earlier of ['{"checkpoint":{"toString":1}}', '{\n"a"']) {
    const { message } = await refusalOf(verify(lines, { checkpoint: site.write('earlier', earlier) }));
    expect(message).toMatch(/earlier.* is not a /);
  }
});
