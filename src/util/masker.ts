/** Puts masks over a set of secrets, in text and in JSON. All else stays byte for byte. */

import { isUtf8 } from 'node:buffer';
import { endOfString } from './json.ts';
import type { Secret } from './secret-values.ts';
import { FORMAT_SIGNS, MASK, masked, type SecretKind, WORD_START } from './secrets.ts';

/** A shorter value could be part of another word by chance. */
const ALONE_BELOW = 12;
const MAX_BLOB_LENGTH = 2 * 1024 * 1024;

/** Members whose text a client gives back to the server as it is. A token's format there is no credential of the user's. */
const OPAQUE = new Set(['"id"', '"nextCursor"', '"requestState"', '"progressToken"', '"taskId"', '"elicitationId"']);
const BINARY = new Set(['"blob"', '"data"']);

const escaped = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');

/** As a file, JSON within a text, a URL and a Basic header would have it. */
const spellingsOf = (value: string): string[] => {
  const whole = value.toWellFormed();
  const encoded = value.length < ALONE_BELOW ? [] : [Buffer.from(value).toString('base64')];
  return [...new Set([value, JSON.stringify(whole).slice(1, -1), encodeURIComponent(whole), ...encoded])];
};

function patternOf(text: string, after: string | undefined): string {
  if (after !== undefined)
    return `${escaped(text)}(?<=${escaped(after)}\\\\?["']?[ \\t]{0,40}[:= ][ \\t]{0,8}\\\\?["']?${escaped(text)})(?![A-Za-z\\d])`;
  return text.length < ALONE_BELOW ? `${WORD_START}${escaped(text)}(?![A-Za-z\\d])` : escaped(text);
}

/** A part of a text that no way of writing JSON changes. */
const signOf = (text: string): string => {
  const longest = (text.match(/[\w.-]+/g) ?? []).reduce((best, run) => (run.length > best.length ? run : best), '');
  return longest.length >= 3 ? escaped(longest.slice(0, 24)) : `\\\\[^n]|${escaped(text)}`;
};

/** Is told of each kind of secret that got a mask. */
type Found = Set<SecretKind> | undefined;

export class Masker {
  readonly #values: RegExp | undefined;
  /** Found in every text that has a secret, and in few others. */
  readonly #signs: RegExp;
  /** By each spelling. A value that is given twice has its first kind. */
  readonly #kinds: ReadonlyMap<string, SecretKind | undefined>;

  constructor(secrets: readonly Secret[]) {
    const spelled = secrets.flatMap(({ value, after, of }) =>
      (after === undefined ? spellingsOf(value) : [value]).map((text) => ({ text, after, of })),
    );
    this.#kinds = new Map(spelled.toReversed().map(({ text, of }) => [text, of]));
    spelled.sort((a, b) => b.text.length - a.text.length);
    const patterns = new Set(spelled.map(({ text, after }) => patternOf(text, after)));
    this.#values = patterns.size > 0 ? new RegExp([...patterns].join('|'), 'g') : undefined;
    const signs = new Set([...FORMAT_SIGNS, '"blob"', '\\\\u00[2-7]', ...spelled.map(({ text }) => signOf(text))]);
    this.#signs = new RegExp([...signs].join('|'));
  }

  text(text: string, found?: Found): string {
    return this.#signs.test(text) ? masked(this.#known(text, found), [], found) : text;
  }

  #known(text: string, found: Found): string {
    if (!this.#values) return text;
    return text.replace(this.#values, (value) => {
      const kind = this.#kinds.get(value);
      if (kind) found?.add(kind);
      return MASK;
    });
  }

  /** `json` is valid JSON. Only a string that has a secret in it is written anew. */
  json(json: string, found?: Found): string {
    if (!this.#signs.test(json)) return json;
    let [result, copied, name] = ['', 0, ''];
    for (let start = json.indexOf('"'); start >= 0; ) {
      const end = endOfString(json, start);
      const literal = json.slice(start, end);
      if (name === '"blob"' || this.#signs.test(literal)) {
        const text: string = JSON.parse(literal);
        const hidden = this.#member(name, text, found);
        if (hidden !== text) [result, copied] = [result + json.slice(copied, start) + JSON.stringify(hidden), end];
      }
      start = json.indexOf('"', end);
      name = start >= 0 && start - end < 8 && json.slice(end, start).trim() === ':' ? literal : '';
    }
    return result + json.slice(copied);
  }

  #member(name: string, text: string, found: Found): string {
    if (OPAQUE.has(name)) return this.#known(text, found);
    // An image in base64 has every short run of letters somewhere, and a mask would ruin it.
    if (!BINARY.has(name) || text.length % 4 !== 0 || /[^A-Za-z\d+/=]/.test(text)) return this.text(text, found);
    const bytes = text.length <= MAX_BLOB_LENGTH ? Buffer.from(text, 'base64') : undefined;
    if (!bytes || !isUtf8(bytes)) return text.length > 1024 ? text : this.text(text, found);
    const hidden = this.text(bytes.toString(), found);
    return hidden === bytes.toString() ? this.#known(text, found) : Buffer.from(hidden).toString('base64');
  }
}
