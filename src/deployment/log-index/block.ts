/**
 * The form of the log's index. A block covers 16,384 records. A term, such as one actor, is known by a digest, which also
 * picks one of the block's shards. There, an entry holds the digest and the places of the records that have the term.
 * A search needs the words themselves, so those have shards of their own.
 * More records only append entries, so a block can be written in any number of steps.
 */
import { hash } from 'node:crypto';
import { type EvidenceRecord, isDecision, mayMoveMoney } from '../../core/records/record.ts';
import {
  type Clause,
  DECISION_KINDS,
  differenceOf,
  EVERY_FIELD,
  type Field,
  kindOf,
  type ShadowDifference,
} from '../../core/records/terms.ts';
import { hasPart, wordsOf } from '../../core/records/words.ts';
import { getOrInsert } from '../../util/cache.ts';
import { MINUTE_MS } from '../../util/time.ts';

export const BLOCK_RECORDS = 16_384;

/** Enough that a shard is short to read, and few enough that a block is quick to write. */
const SHARDS = 1024;
/** Three shards list all that they hold: the runs, how a policy in shadow differed, and the tools that moved money. */
export const [RUNS, DIFFERENCES, PAYERS] = [-1, -2, -3];
const MAX_RUN = 1024;

/** Each has the words of this many records, so that adding some rewrites little. */
const PLACES_A_WORD_SHARD = 1024;
export const WORDS = Array.from({ length: BLOCK_RECORDS / PLACES_A_WORD_SHARD }, (_, index) => -4 - index);
/** A decision whose words are longer is listed under the empty word, and every search reads it. */
const MAX_WORDS_LENGTH = 2048;

/** 72 bits, so that nobody can make up a value that counts as another. */
const PRINT_LENGTH = 12;
const MAX_KEPT_LENGTH = 128;

/** What a run counts of its decisions. */
export const COUNTED = [...DECISION_KINDS, 'observed'] as const;

/** Records that follow each other within one minute. The clock may have gone back, between runs or within one. */
export type Run = [place: number, length: number, earliestMs: number, spanMs: number, ...counts: number[]];

/** A tool that has paid or cost money, or has given some back. */
export type Payer = [tool: string, isRefund: boolean];

const printOf = (field: Field, value: string): string =>
  hash('sha256', `${field} ${value}`, 'base64url').slice(0, PRINT_LENGTH);

const shardOf = (print: string): number =>
  (print.charCodeAt(0) * 4099 + print.charCodeAt(1) * 67 + print.charCodeAt(2)) % SHARDS;

/** For each clause, the digests of its terms. */
export type Prints = readonly (readonly string[])[];

export const printsOf = (clauses: readonly Clause[]): Prints =>
  clauses.map(([field, values]) => values.map((value) => printOf(field, value)));

export const shardsOf = (prints: Prints): number[] => prints.flat().map(shardOf);

// Places are written as the steps between them, five bits to a character: "0" to "O" end a step, "P" to "o" go on.
const [ENDS, GOES_ON, BASE] = [48, 80, 32];

function encode(places: readonly number[]): string {
  const codes: number[] = [];
  let previous = 0;
  for (const place of places) {
    let step = place - previous;
    for (; step >= BASE; step >>= 5) codes.push(GOES_ON + (step % BASE));
    codes.push(ENDS + step);
    previous = place;
  }
  return String.fromCharCode(...codes);
}

function decode(entry: string, from: number, places: number[]): number[] {
  for (let at = from, place = 0, scale = 1; at < entry.length; at++) {
    const code = entry.charCodeAt(at);
    place += ((code - ENDS) % BASE) * scale;
    scale = code >= GOES_ON ? scale * BASE : 1;
    if (scale === 1) places.push(place);
  }
  return places;
}

function note(places: Map<string, number[]>, name: string, place: number): number {
  const known = places.get(name);
  if (!known) places.set(name, [place]);
  else if (known[known.length - 1] !== place) known.push(place);
  return known ? 0 : 1;
}

/** Gathers what some records add to their block. They come in the order of their places. */
export class Entries {
  /** How many terms it holds, which is the measure of its memory. */
  terms = 0;
  readonly #runs: Run[] = [];
  readonly #fields = EVERY_FIELD.map(([field, valuesOf]) => ({ field, valuesOf, places: new Map<string, number[]>() }));
  /** Long values are not kept, only their digests. */
  readonly #printed = new Map<string, number[]>();
  readonly #differences = new Map<string, number[]>();
  readonly #words = WORDS.map(() => new Map<string, number[]>());
  readonly #payers = new Set<string>();

  add(place: number, record: EvidenceRecord): void {
    for (const { field, valuesOf, places } of this.#fields) {
      const values = valuesOf(record);
      if (Array.isArray(values)) for (const value of values) this.#note(field, places, value, place);
      else this.#note(field, places, values, place);
    }
    const run = this.#runFor(place, Date.parse(record.time));
    if (!isDecision(record)) return;
    (run[4 + COUNTED.indexOf(kindOf(record))] as number)++;
    if (record.observed) (run[4 + COUNTED.indexOf('observed')] as number)++;
    this.#noteWords([...wordsOf(record)], place);
    const isRefund = record.refunds !== undefined;
    const pays = record.erased ? record.verbs?.includes('transact') : mayMoveMoney(record);
    if (record.effect === 'allow' && (isRefund || pays)) this.#payers.add(JSON.stringify([record.tool, isRefund]));
    const difference = differenceOf(record);
    if (difference) note(this.#differences, Buffer.from(JSON.stringify(difference)).toString('base64url'), place);
  }

  #note(field: Field, places: Map<string, number[]>, value: unknown, place: number): void {
    if (typeof value !== 'string') return;
    this.terms +=
      value.length > MAX_KEPT_LENGTH ? note(this.#printed, printOf(field, value), place) : note(places, value, place);
  }

  #noteWords(words: readonly string[], place: number): void {
    const places = this.#words[Math.floor(place / PLACES_A_WORD_SHARD)] as Map<string, number[]>;
    const length = words.reduce((sum, word) => sum + word.length, 0);
    for (const word of length > MAX_WORDS_LENGTH ? [''] : words) this.terms += note(places, word, place);
  }

  #runFor(place: number, atMs: number): Run {
    let run = this.#runs.at(-1);
    if (!run || run[0] + run[1] !== place || run[1] === MAX_RUN || minuteOf(run[2]) !== minuteOf(atMs)) {
      run = [place, 0, atMs, 0, ...COUNTED.map(() => 0)];
      this.#runs.push(run);
    }
    const latestMs = Math.max(run[2] + run[3], atMs);
    run[1]++;
    run[2] = Math.min(run[2], atMs);
    run[3] = latestMs - run[2];
    return run;
  }

  get times(): { earliestMs: number | null; latestMs: number | null } {
    if (this.#runs.length === 0) return { earliestMs: null, latestMs: null };
    return {
      earliestMs: Math.min(...this.#runs.map(([, , earliestMs]) => earliestMs)),
      latestMs: Math.max(...this.#runs.map(([, , earliestMs, spanMs]) => earliestMs + spanMs)),
    };
  }

  /** The text for the end of each shard. */
  shards(): Map<number, string> {
    const shards = new Map<number, string>();
    const append = (shard: number, entry: string) => shards.set(shard, `${shards.get(shard) ?? ''}${entry} `);
    const post = (print: string, places: readonly number[]) => append(shardOf(print), print + encode(places));
    for (const run of this.#runs) append(RUNS, JSON.stringify(run));
    for (const [name, places] of this.#differences) append(DIFFERENCES, `${name}.${encode(places)}`);
    for (const [index, words] of this.#words.entries())
      for (const [word, places] of words) append(WORDS[index] as number, `${word}\t${encode(places)}`);
    for (const payer of this.#payers) append(PAYERS, Buffer.from(payer).toString('base64url'));
    for (const [print, places] of this.#printed) post(print, places);
    for (const { field, places } of this.#fields) for (const [value, own] of places) post(printOf(field, value), own);
    return shards;
  }
}

export const minuteOf = (atMs: number): number => Math.floor(atMs / MINUTE_MS);

/** Some shards of one block. It tells of the records from `from` up to `end` alone. */
export class Block {
  readonly start: number;
  readonly from: number;
  readonly end: number;
  readonly #shards: ReadonlyMap<number, string>;

  constructor(shards: ReadonlyMap<number, string>, start: number, from: number, end: number) {
    this.#shards = shards;
    this.start = start;
    this.from = from;
    this.end = end;
  }

  #entries(shard: number): string[] {
    return this.#shards.get(shard)?.split(' ').slice(0, -1) ?? [];
  }

  #seqsAt(places: readonly number[]): number[] {
    return places.map((place) => this.start + place).filter((seq) => seq >= this.from && seq < this.end);
  }

  /** The records that meet every one of these clauses, of which there is at least one, oldest first. */
  select(clauses: Prints): number[] {
    let met: Uint8Array | undefined;
    let places: number[] = [];
    for (const [index, prints] of clauses.entries()) {
      const found: number[] = [];
      for (const print of prints)
        for (const entry of this.#entries(shardOf(print)))
          if (entry.startsWith(print)) decode(entry, PRINT_LENGTH, found);
      if (found.length === 0) return [];
      met ??= new Uint8Array(BLOCK_RECORDS);
      places = [];
      for (const place of found) {
        if (met[place] !== index) continue;
        met[place]++;
        places.push(place);
      }
    }
    return this.#seqsAt(places.sort((a, b) => a - b));
  }

  /** The decisions that have every one of these parts, and those that are too long to tell. Both are oldest first. */
  search([first = '', ...others]: readonly string[]): { sure: number[]; unsure: number[] } {
    const ordered = (places: Iterable<number>) => this.#seqsAt([...places].sort((a, b) => a - b));
    const placesOf = (part: string) => new Set(this.#placesOfWords(part, (word) => hasPart(word, part)));
    let places = [...placesOf(first)];
    for (const part of others) {
      const also = places.length > 0 ? placesOf(part) : undefined;
      places = places.filter((place) => also?.has(place));
    }
    return { sure: ordered(places), unsure: ordered(this.#placesOfWords(' \t', (word) => word === '')) };
  }

  /** Only the entries in which `sought` ends are looked at. */
  #placesOfWords(sought: string, isWanted: (word: string) => boolean): number[] {
    const places: number[] = [];
    for (const shard of WORDS) {
      const text = ` ${this.#shards.get(shard) ?? ''}`;
      for (let at = text.indexOf(sought); at >= 0; ) {
        const [start, end] = [text.lastIndexOf(' ', at) + 1, text.indexOf(' ', at + 1)];
        const tab = text.indexOf('\t', start);
        if (isWanted(text.slice(start, tab))) decode(text.slice(tab + 1, end), 0, places);
        at = text.indexOf(sought, end);
      }
    }
    return places;
  }

  /** Those of the whole block that have a time from `sinceMs` up to `untilMs`. */
  runs(sinceMs: number, untilMs: number): Run[] {
    const runs: Run[] = JSON.parse(`[${this.#entries(RUNS).join()}]`);
    return runs.filter((run) => run[2] + run[3] >= sinceMs && run[2] < untilMs);
  }

  /** Those of the whole block. */
  payers(): Payer[] {
    return [...new Set(this.#entries(PAYERS))].map((entry) => JSON.parse(Buffer.from(entry, 'base64url').toString()));
  }

  differences(): { difference: ShadowDifference; seqs: number[] }[] {
    const places = new Map<string, number[]>();
    for (const entry of this.#entries(DIFFERENCES)) {
      const name = entry.slice(0, entry.indexOf('.'));
      decode(
        entry,
        name.length + 1,
        getOrInsert(places, name, () => []),
      );
    }
    return Array.from(places, ([name, own]) => ({
      difference: JSON.parse(Buffer.from(name, 'base64url').toString()),
      seqs: this.#seqsAt(own),
    })).filter(({ seqs }) => seqs.length > 0);
  }
}
