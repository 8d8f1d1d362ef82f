/** The money that a call moves, and the business event that it is. Both come from its arguments, or from its facts. */
import { type Instalment, requestOf, type ToolRequest } from '../core/request/request.ts';
import { invalidArgument } from '../core/request/template.ts';
import { isFact, type Tool } from '../core/request/tool.ts';
import { messageOf, refusal } from '../util/errors.ts';
import { type Digest, digest, isOversizeNumber, type Json, type JsonObject, valueAt } from '../util/json.ts';
import { type Money, parseCurrency, parseMinor } from '../util/money.ts';
import { loosely } from '../util/text.ts';

export const MAX_KEY_LENGTH = 4096;

type Path = readonly string[];

/** The value at a path of a declaration, for one item of a call. */
export const valueFor = (tool: Tool, path: Path, args: JsonObject, facts: JsonObject = {}): Json | undefined =>
  isFact(tool, path) ? valueAt(facts, path.slice(1)) : valueAt(args, path);

/** Reads a value, and blames the caller or the system of record for what `parse` throws. */
function read<T>(tool: Tool, path: Path, args: JsonObject, facts: JsonObject, parse: (value?: Json) => T): T {
  try {
    return parse(valueFor(tool, path, args, facts));
  } catch (error) {
    if (!isFact(tool, path)) throw invalidArgument(path, messageOf(error));
    if (!Object.hasOwn(facts, path[1] as string))
      throw refusal('FACT_NOT_FOUND', `the fact "${path[1]}" was not found`);
    throw refusal('FACTS_UNAVAILABLE', `${path.join('.')} ${messageOf(error)}`);
  }
}

/** It is in ISO 4217's units, whatever the service counts in. */
export function moneyOf(tool: Tool, args: JsonObject, facts: JsonObject = {}): Money | undefined {
  const { money, exponents } = tool;
  if (!money) return undefined;
  const named = money.currency;
  const currency = 'const' in named ? named.const : read(tool, named, args, facts, parseCurrency);
  const parse = (value?: Json) => parseMinor(value, currency, money.unit, exponents?.[currency]);
  if (money.rest && valueFor(tool, money.amount, args, facts) === undefined) {
    const minor = read(tool, money.rest.of, args, facts, parse) - read(tool, money.rest.less, args, facts, parse);
    if (minor <= 0) throw refusal('AMOUNT_EXCEEDED', 'nothing is left of the payment');
    return { currency, minor };
  }
  return read(tool, money.amount, args, facts, (value) => {
    const minor = parse(value);
    if (minor === 0) throw new RangeError('is zero; it must be positive');
    return { currency, minor };
  });
}

function parseKeyPart(value: Json | undefined): string {
  if (typeof value !== 'string' && typeof value !== 'number' && !isOversizeNumber(value))
    throw new RangeError(value === undefined ? 'is missing' : 'must be text or a number');
  const text = value.toString();
  if (text.length > MAX_KEY_LENGTH) throw new RangeError(`is longer than ${MAX_KEY_LENGTH} characters`);
  if (loosely(text) === '') throw new RangeError('is empty');
  return text;
}

export const keyPartsOf = (tool: Tool, paths: readonly Path[], args: JsonObject, facts: JsonObject = {}): string[] =>
  paths.map((path) => read(tool, path, args, facts, parseKeyPart));

/** A refund is another event than the payment whose invoice it names. */
export const scopeOf = ({ once, action, money }: Tool): string =>
  money?.refund ? `refund ${once?.scope ?? action}` : (once?.scope ?? action);

export const keyFrom = (tool: Tool, parts: readonly string[]): Digest =>
  digest([scopeOf(tool), ...(tool.once?.exact ? parts : parts.map(loosely))]);

export const keyOf = (tool: Tool, args: JsonObject, facts?: JsonObject): Digest | undefined =>
  tool.once && keyFrom(tool, keyPartsOf(tool, tool.once.key, args, facts));

/** Names the tally of a business key's instalments. */
export const instalmentsOf = ({ conceal }: { conceal(text: string): string }, key: string): string =>
  conceal(`instalments ${key}`).slice(-40);

function instalmentOf(tool: Tool, { currency }: Money, args: JsonObject, facts: JsonObject): Instalment | undefined {
  const { up_to: whole, part } = tool.once ?? {};
  if (!whole) return undefined;
  if (whole.currency && read(tool, whole.currency, args, facts, parseCurrency) !== currency)
    throw refusal('AMOUNT_EXCEEDED', `nothing is owed in ${currency}`);
  return {
    upTo: read(tool, whole.amount, args, facts, (value) => parseMinor(value, currency, whole.unit)),
    part: part && loosely(read(tool, part, args, facts, parseKeyPart)),
  };
}

/** Completes, in step 4, the request of a tool that rests on facts. `facts` has those of each item. */
export function withFacts(request: ToolRequest, facts: readonly JsonObject[]): ToolRequest {
  const { tool } = request;
  const items = request.items.map((item, index) => {
    const [args, own = {}] = [item.args, facts[index]];
    const money = moneyOf(tool, args, own);
    return { ...item, money, key: keyOf(tool, args, own), instalment: money && instalmentOf(tool, money, args, own) };
  });
  return { ...request, ...requestOf(tool, request.args, items) };
}
