/** A path, a query and a form have only text. This says which of it stands for a number, a boolean or a list. */

import type { Tool } from '../../core/request/tool.ts';
import { ITEM, Shape } from '../../resolve/shape.ts';
import { refusal } from '../../util/errors.ts';
import { type Json, parseJson } from '../../util/json.ts';
import { type Comparisons, type Kind, kindOf } from './comparisons.ts';

const JSON_NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;

export const invalid = (detail: string) => refusal('ARGUMENTS_INVALID', detail);

export const about = (name: string, cause: string) =>
  invalid(`the argument "${name.slice(0, 64).toWellFormed()}" ${cause}`);

interface Terms {
  readonly tool: Tool;
  readonly comparisons: Comparisons;
  readonly guesses: boolean;
}

/**
 * The type of one argument. The tool's schema gives it. Where that is silent, the rules and limits that compare the
 * argument do, since `"true" == true` is false and would let a call past them.
 */
export class Typing {
  readonly #terms: Terms;
  readonly #shape: Shape | undefined;
  readonly #place: string;

  private constructor(terms: Terms, shape: Shape | undefined, place = '') {
    this.#terms = terms;
    this.#shape = shape;
    this.#place = place;
  }

  /** That of a call's arguments as a whole. */
  static of(tool: Tool, comparisons: Comparisons): Typing {
    return new Typing({ tool, comparisons, guesses: false }, tool.schema && Shape.of(tool.schema));
  }

  /** For a body. If its tool has no schema, what nothing compares is typed as JSON would have it: `5000`, `true`. */
  get ofBody(): Typing {
    return new Typing({ ...this.#terms, guesses: this.#shape === undefined }, this.#shape);
  }

  /** The members that the schema lists. */
  get names(): string[] {
    return this.#shape?.names ?? [];
  }

  member(key: string): Typing {
    const place = key === ITEM ? this.#place : `${this.#place && `${this.#place}.`}${key}`;
    return new Typing(this.#terms, this.#shape?.member(key), place);
  }

  /** Whether the schema has a list here, and no text. */
  get isList(): boolean {
    return this.#shape?.canBe('array') === true && !this.#shape.canBeText();
  }

  /** Whether the schema has an object here, and no list. */
  get isObject(): boolean {
    return this.#shape?.canBe('object') === true && !this.#shape.canBe('array');
  }

  /** Throws if a list or an object here would get past a comparison. */
  requireNesting(name: string): void {
    const kinds = this.#kinds();
    if (kinds.length > 0 && !kinds.includes('any') && !kinds.includes('nested')) throw about(name, 'must be one value');
  }

  /** Whether `text` may stand by itself where the schema also has a list. */
  takes(text: string): boolean {
    return this.#shape?.canBeText(text) === true || typeof this.read('', text) !== 'string';
  }

  /** What fits no type of the schema stays text, for the schema to refuse. */
  read(name: string, text: string): Json {
    const value = scalarIn(text);
    const shape = this.#stated();
    if (shape)
      return !shape.canBeText(text) && shape.canBe(typeof value === 'boolean' ? 'boolean' : 'number') ? value : text;
    const { tool, guesses } = this.#terms;
    // An amount that is compared with a fact is still a number.
    const isAmount = guesses && this.#place === [...(tool.each ?? []), ...(tool.money?.amount ?? [])].join('.');
    const kinds = this.#kinds().filter((kind) => kind !== 'nested' && !(isAmount && kind === 'any'));
    if (kinds.length === 0) return guesses && String(value) === text ? value : text;
    if (kinds.includes(kindOf(value))) return value;
    if (kinds.includes('string') || kinds.includes('any') || text === '') return text;
    throw about(name, kinds.includes('number') ? 'must be a number' : 'must be true or false');
  }

  /** The shape, unless it admits anything. */
  #stated(): Shape | undefined {
    const shape = this.#shape;
    return shape?.canBeText() && shape.canBe('boolean') && shape.canBe('object') ? undefined : shape;
  }

  #kinds(): Kind[] {
    return this.#stated() ? [] : this.#terms.comparisons(this.#place);
  }
}

/** A number that would leave with an exponent stays text, because some servers read `1e21` as 1. */
function scalarIn(text: string): Json {
  if (text === 'true' || text === 'false') return text === 'true';
  const number = JSON_NUMBER.test(text) ? parseJson(text, 1) : text;
  return /e/i.test(String(number)) ? text : number;
}
