/** Whatever state the index is in, every answer is the one that reading all of the log would give. */
import { describe, expect, test, vi } from 'vitest';
import { BLOCK_RECORDS } from '../../src/deployment/log-index/block.ts';
import { extendIndex, forgetLines, forgetRange } from '../../src/deployment/log-index/blocks.ts';
import { countDecisions, readDifferences, readRecords } from '../../src/evidence/log.ts';
import { StoreError } from '../../src/store/store.ts';
import { newStore, openSqlite, openStore, STORES } from '../store/support.js';
import { sql } from '../support/postgres.js';
import { project } from '../support/project.js';

const [MINUTE, START] = [60_000, Date.parse('2030-01-01T00:00:00Z')];
const KINDS = {
  allow: ['allow'],
  approval: ['approval_required'],
  deny: ['deny'],
  outage: ['deny', 'FACTS_UNAVAILABLE'],
};

function dice(seed) {
  const below = (count) => {
    seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0;
    return Math.floor((seed / 2 ** 32) * count);
  };
  return { below, pick: (list) => list[below(list.length)] };
}

/** Decisions and transitions, under a clock that now and then goes back by up to ten minutes. */
function recordsFrom(first, count, seed) {
  const { below, pick } = dice(seed);
  let atMs = START + first * 100;
  return Array.from({ length: count }, (_, index) => {
    const seq = first + index;
    atMs += below(3000) === 0 ? -below(10 * MINUTE) : below(400);
    const chain = ['root', `team-${below(3)}`, `g-${below(200)}`].slice(0, 1 + below(3));
    const common = {
      ...{ v: 1, tenant: 't', seq, time: new Date(atMs).toISOString(), decisionId: `d-${seed}-${seq >> 1}` },
      ...{ tool: pick(['a/x', 'a/y']), actor: `agent:${below(5)}`, principal: pick(['human:p', 'p', 'q']) },
      ...{ grant: chain.at(-1), chain },
    };
    if (seq % 2) return { ...common, type: 'transition', state: below(50) ? 'committed' : 'unknown' };
    const kind = pick(Object.keys(KINDS));
    const [effect, ...reasonCodes] = KINDS[kind];
    return {
      ...{ ...common, type: 'decision', kind, effect, reasonCodes, rules: [`r-${below(4)}`, `r-${below(90)}`] },
      ...{ keyArgs: ['invoice'], args: { invoice: `${seed} ${below(9000)}` } },
      items: [{ resources: [`file:///N%C3%B6te-${below(300)}z`], summary: below(400) ? undefined : 'x'.repeat(3000) }],
      observed: below(20) ? undefined : { effect: 'deny', reasonCodes: [] },
      shadow: below(99) ? undefined : { change: 'stricter', effect: 'deny', reasonCodes: [] },
    };
  });
}

const NAIVE = {
  from: ({ seq }, from) => seq >= from,
  end: ({ seq }, end) => seq < end,
  sinceMs: ({ time }, atMs) => Date.parse(time) >= atMs,
  untilMs: ({ time }, atMs) => Date.parse(time) < atMs,
  types: ({ type }, types) => types.includes(type),
  decisionId: ({ decisionId }, ids) => ids.includes(decisionId),
  actor: ({ actor }, id) => actor === id,
  principal: ({ principal }, id) => principal.at(-1) === id.at(-1),
  under: ({ chain }, id) => chain.includes(id),
  grant: ({ grant }, id) => grant === id,
  tool: ({ tool }, name) => tool === name,
  rule: ({ rules }, name) => rules?.includes(name),
  outcome: ({ kind, state }, outcome) => (kind ?? state) === outcome,
  key: ({ args }, key) => args?.invoice === key,
  find: ({ items, rules }, text) =>
    items &&
    text
      .split(' ')
      .every((part) => `${decodeURI(items[0].resources)} ${rules}`.toLowerCase().includes(part.toLowerCase())),
  backwards: () => true,
};

async function logOn(kind) {
  const [site, url] = [project({}), newStore(kind)];
  const open = async () => ({ store: await openStore(site, url), config: { tenant: 't' } });
  const log = await open();
  const db = url ? undefined : openSqlite(site);
  const run = (text) => (url ? sql(url, `SET search_path = procura; ${text}`) : db.exec(text));
  let records = [];
  const passing = (query) =>
    records.filter((record) => Object.entries(query).every(([name, value]) => NAIVE[name](record, value)));
  const seqsOf = async (query) => {
    const seqs = [];
    for await (const { seq } of readRecords(log, query)) seqs.push(seq);
    return query.backwards ? seqs.reverse() : seqs;
  };
  return {
    ...{ log, open, run, seqsOf },
    records: () => records,
    async append(count, seed) {
      const more = recordsFrom((records.at(-1)?.seq ?? -1) + 1, count, seed);
      await run(`INSERT INTO evidence VALUES ${more.map((each) => `('t', ${each.seq}, '${JSON.stringify(each)}')`)}`);
      records = [...records, ...more];
    },
    async remove(from, end) {
      await run(`DELETE FROM evidence WHERE seq >= ${from} AND seq < ${end}`);
      records = records.filter(({ seq }) => seq < from || seq >= end);
    },
    async covered() {
      const blocks = await log.store.postings.read('t', { first: 0, last: 9, shards: [], sinceMs: 0, untilMs: 0 });
      return blocks.reduce((sum, { covered }) => sum + covered, 0);
    },
    async agrees(rounds, seed) {
      const { below, pick } = dice(seed);
      const decisions = passing({ types: ['decision'] });
      for (let round = 0; round < rounds; round++) {
        const [one, other] = [pick(decisions), pick(decisions)];
        const atMs = Date.parse(one.time);
        const find = `${decodeURI(one.items[0].resources).slice(9).toUpperCase()} ${one.rules[0]}`;
        const narrow = [
          { decisionId: [one.decisionId, other.decisionId] },
          { find },
          { key: one.args.invoice },
          { sinceMs: atMs, untilMs: atMs + below(MINUTE) },
          { from: one.seq, end: one.seq + below(1500) },
          { outcome: 'unknown' },
          { rule: one.rules[1], actor: one.actor },
        ][round % 7];
        const wide = pick([
          {},
          { principal: one.principal, tool: one.tool },
          { under: one.grant },
          { grant: one.grant },
        ]);
        const query = { ...narrow, ...wide, backwards: below(2) === 0 };
        expect(await seqsOf(query), JSON.stringify(query)).toEqual(passing(query).map(({ seq }) => seq));

        const counting = {
          ...wide,
          ...pick([{}, { from: other.seq }, { find }, { untilMs: atMs + 9 * MINUTE }]),
          sinceMs: atMs,
        };
        const [counted, expected] = [{}, {}];
        const add = (counts, ms, what, count) => {
          const name = `${Math.floor(ms / MINUTE)} ${what}`;
          counts[name] = (counts[name] ?? 0) + count;
        };
        await countDecisions(log, counting, (...told) => add(counted, ...told));
        for (const { time, kind, observed } of passing({ ...counting, types: ['decision'] }))
          for (const what of observed ? [kind, 'observed'] : [kind]) add(expected, Date.parse(time), what, 1);
        expect(counted, JSON.stringify(counting)).toEqual(expected);
      }
      const differed = [];
      for await (const { seqs } of readDifferences(log, {})) differed.push(...seqs);
      expect(differed.sort((a, b) => a - b)).toEqual(records.filter(({ shadow }) => shadow).map(({ seq }) => seq));
    },
  };
}

/** Lets something happen after the next lines have been read, and before the reader has them. */
const inMidRead = ({ store }, happen) =>
  vi.spyOn(store, 'page').mockImplementationOnce(async (...range) => {
    const page = await store.page(...range);
    await happen();
    return page;
  });

describe.each(STORES)('on %s', (kind) => {
  test('answers are exact while the log grows, several processes extend the index, and old lines go', async () => {
    const { log, open, append, remove, covered, agrees, seqsOf, records } = await logOn(kind);
    await append(BLOCK_RECORDS - 300, 1);
    await Promise.all([log, await open()].map((each) => extendIndex(each)));
    await append(900, 2);
    await agrees(6, 1);
    expect(await covered()).toBe(BLOCK_RECORDS - 300);
    await append(1500, 3);
    await Promise.all([agrees(6, 2), extendIndex(await open())]);
    expect(await covered()).toBe(BLOCK_RECORDS + 2100);

    const [scans, reads] = [vi.spyOn(log.store, 'page'), vi.spyOn(log.store.postings, 'lines')];
    expect(await seqsOf({ decisionId: 'd-1-7' })).toEqual([14, 15]);
    expect([scans.mock.calls, reads.mock.calls]).toEqual([[], [['t', [14, 15]]]]);

    await remove(0, 40);
    await remove(50, BLOCK_RECORDS + 100);
    await forgetRange(log, 0, BLOCK_RECORDS + 100);
    await agrees(6, 3);
    await extendIndex(log);
    expect(await covered()).toBe(BLOCK_RECORDS + 2100);
    await agrees(6, 4);
    const all = records().map(({ seq }) => seq);
    expect([await seqsOf({}), await seqsOf({ backwards: true })]).toEqual([all, all]);
  });

  test('a reader leaves a long tail indexed, and needs no write', async () => {
    const { log, append, covered, agrees } = await logOn(kind);
    await append(1500, 1);
    const full = vi.spyOn(log.store.postings, 'add').mockRejectedValue(new StoreError('the disk is full'));
    await agrees(6, 1);
    expect(await covered()).toBe(0);
    full.mockRestore();
    await agrees(1, 2);
    expect(await covered()).toBe(1500);
  });

  test('nothing is kept of lines that were lost or rewritten while they were read', async () => {
    const { log, run, append, remove, covered, agrees, seqsOf, records } = await logOn(kind);
    await append(1200, 1);
    inMidRead(log, () => remove(990, 1200).then(() => append(210, 2)));
    await extendIndex(log);
    expect(await covered()).toBe(0);

    inMidRead(log, () => remove(1100, 1200));
    await extendIndex(log);
    expect(await covered()).toBe(1100);
    await append(100, 3);
    await agrees(6, 1);

    const { seq, args } = records()[1150];
    inMidRead(log, async () => {
      await run(`UPDATE evidence SET body = replace(body, '"${args.invoice}"', '"erased"') WHERE seq = ${seq}`);
      await forgetLines(log, [seq]);
    });
    await extendIndex(log);
    expect(await covered()).toBe(0);
    const reads = vi.spyOn(log.store.postings, 'lines');
    expect([await seqsOf({ key: args.invoice }), reads.mock.calls]).toEqual([[], []]);
    expect(await seqsOf({ key: 'erased' })).toEqual([seq]);
  });
});
