import { createRequire } from 'node:module';
import { createContext, Script } from 'node:vm';
import type { Ajv, ErrorObject, FuncKeywordDefinition, Options, ValidateFunction } from 'ajv';
import type { Sloppy } from '../core/request/request.ts';
import { errorCode, messageOf, refusal } from '../util/errors.ts';
import {
  canonical,
  hasOversizeNumber,
  isList,
  isObject,
  isOversizeNumber,
  type Json,
  type JsonObject,
  unescapeKey,
} from '../util/json.ts';
import { compileRegExp } from '../util/regexp.ts';
import { fold } from '../util/text.ts';
import { forRe2, isMultiple, standardised } from './dialects.ts';
import { defaultOf, withMeant } from './sloppy.ts';

// Ajv takes longer to load than a gateway takes to list its tools, so it loads with the first schema.
const require = createRequire(import.meta.url);

const OPTIONS: Options = {
  strict: false,
  logger: false,
  // Formats are annotations in JSON Schema 2020-12, and servers use ones that no validator knows.
  validateFormats: false,
  validateSchema: false,
  meta: false,
  ownProperties: true,
};

/** RE2 runs in linear time. Only what it cannot express, such as a lookahead, goes to the engine that backtracks. */
function compilePattern(pattern: string): { test(text: string): boolean } {
  for (const compile of [
    (source: string) => compileRegExp(forRe2(source)),
    (source: string) => new RegExp(source, 'u'),
  ]) {
    try {
      return compile(pattern);
    } catch {}
  }
  return new RegExp(pattern);
}

/** Ajv's own compares every pair of items. */
const UNIQUE_ITEMS: FuncKeywordDefinition = {
  keyword: 'uniqueItems',
  type: 'array',
  schemaType: 'boolean',
  errors: false,
  error: { message: 'must NOT have duplicate items' },
  validate: (isUnique: boolean, items: Json[]) => !isUnique || new Set(items.map(canonical)).size === items.length,
};

const MULTIPLE_OF: FuncKeywordDefinition = {
  keyword: 'multipleOf',
  type: 'number',
  schemaType: 'number',
  errors: false,
  error: { message: ({ schema }) => `must be multiple of ${schema}` },
  validate: (step: number, value: number) => isMultiple(value, step),
};

interface Validator {
  readonly validate: ValidateFunction;
  /** References among alternatives, or a pattern that backtracks, can take exponential time. */
  readonly mayRunAway: boolean;
}

const compiled = new WeakMap<JsonObject, Validator>();

/** Throws if the schema cannot be compiled. A live schema is one that a server gave. */
export function validatorOf(schema: JsonObject, isLive = false): Validator {
  let validator = compiled.get(schema);
  if (!validator) {
    const { $schema, $async, ...body } = standardised(approximate(schema), isLive) as JsonObject;
    const text = JSON.stringify(body);
    const declared = typeof $schema === 'string' ? $schema : '';
    // MCP's default is 2020-12, but servers often write tuples as draft-07 does.
    const isOld = declared.includes('draft-0') || (!declared.includes('2019') && text.includes('"items":['));
    const Dialect: typeof Ajv = require(isOld ? 'ajv' : `ajv/dist/${declared.includes('2019') ? 2019 : 2020}.js`);
    let mayRunAway = /"\$(ref|dynamicRef|recursiveRef)":/.test(text);
    const regExp = (pattern: string) => {
      const engine = compilePattern(pattern);
      mayRunAway ||= engine instanceof RegExp;
      return { test: (value: string) => engine.test(value), toString: () => pattern };
    };
    const ajv = new Dialect({ ...OPTIONS, code: { regExp: Object.assign(regExp, { code: 'compilePattern' }) } });
    for (const own of [UNIQUE_ITEMS, MULTIPLE_OF]) ajv.removeKeyword(own.keyword as string).addKeyword(own);
    const validate = ajv.compile(body);
    validator = { validate, mayRunAway };
    compiled.set(schema, validator);
  }
  return validator;
}

/**
 * Throws ARGUMENTS_INVALID with the cause. The cause never quotes a value. For a live schema, it gives the arguments that
 * fit only as they were meant, such as "5" for a number.
 */
export function validateArguments(
  schema: JsonObject,
  args: JsonObject,
  secret: readonly (readonly string[])[],
  isLive = false,
): Sloppy[] {
  const sloppy: Sloppy[] = [];
  let errors: ErrorObject[] | null | undefined;
  try {
    const { validate, mayRunAway } = validatorOf(schema, isLive);
    const check = () => {
      let read = hasOversizeNumber(args) ? (approximate(args) as JsonObject) : args;
      while (!validate(read)) {
        const misfits = isLive && sloppy.length < MAX_SLOPPY ? (validate.errors ?? []) : [];
        const names = misfits.flatMap((error) => [...argumentOf(error), ...leftToDefault(error, schema)]);
        const name = names.find((each) => !sloppy.some((known) => known.name === each));
        if (name === undefined) return false;
        sloppy.push({ name, why: describe(validate.errors?.at(-1), secret) });
        read = withMeant(schema, read, name);
      }
      return true;
    };
    if (!(mayRunAway ? inTime(check) : check())) errors = validate.errors ?? [];
  } catch (error) {
    if (errorCode(error) === 'ERR_SCRIPT_EXECUTION_TIMEOUT')
      throw refusal('REQUEST_TOO_LARGE', `the tool's schema takes more than ${MAX_CHECK_MS} ms on these arguments`);
    const why = error instanceof RangeError ? 'it is nested too deep, or refers to itself' : messageOf(error);
    throw refusal('ARGUMENTS_INVALID', `the tool's schema cannot be used: ${why}`);
  }
  if (errors) throw refusal('ARGUMENTS_INVALID', describe(errors.at(-1), secret));
  refuseTwins(schema, args);
  return sloppy;
}

/** Each takes another pass over the arguments. */
const MAX_SLOPPY = 64;

const argumentOf = ({ instancePath }: ErrorObject): string[] => instancePath.split('/', 2).slice(1).map(unescapeKey);

/** Some generators list an argument as required although the server fills in its default. */
const leftToDefault = (
  { instancePath, keyword, params: { missingProperty: name } }: ErrorObject,
  schema: JsonObject,
): string[] => (instancePath === '' && keyword === 'required' && defaultOf(schema, name) !== undefined ? [name] : []);

const MAX_CHECK_MS = 2000;
const CALL_WORK = new Script('work()');
let context: { work?: (() => boolean) | undefined } | undefined;

/** Only a script's timeout can stop code that never yields. The context isolates nothing. */
function inTime(work: () => boolean): boolean {
  context ??= createContext();
  context.work = work;
  try {
    return CALL_WORK.runInContext(context, { timeout: MAX_CHECK_MS });
  } finally {
    context.work = undefined;
  }
}

/** Some JSON readers, Go's among them, ignore case: they would take `Path` for the `path` that was checked. */
function refuseTwins(schema: Json | undefined, value: Json): void {
  if (typeof value !== 'object' || !isObject(schema)) return;
  if (isList(value)) for (const item of value) refuseTwins(schema.items, item);
  const known = schema.properties;
  if (!isObject(value) || !isObject(known)) return;
  let spellings: Map<string, string> | undefined;
  for (const key of Object.keys(value)) {
    if (Object.hasOwn(known, key)) {
      refuseTwins(known[key], value[key] as Json);
      continue;
    }
    spellings ??= new Map(Object.keys(known).map((name) => [fold(name), name]));
    const twin = spellings.get(fold(key));
    if (twin) throw refusal('ARGUMENTS_INVALID', `the argument "${twin}" must be written in that letter case`);
  }
}

const spell = (value: Json): string => (typeof value === 'string' ? value : canonical(value));

function describe(error: ErrorObject | undefined, secret: readonly (readonly string[])[]): string {
  const path = (error?.instancePath ?? '').split('/').slice(1);
  // The keys inside a secret are part of it.
  const secretNames = secret.map((each) => each.at(-1));
  const secretAt = path.findIndex((key) => secretNames.includes(key));
  if (secretAt >= 0) return `the argument "${path.slice(0, secretAt + 1).join('.')}" does not fit the tool's schema`;
  const { additionalProperty, allowedValues } = error?.params ?? {};
  const hint = additionalProperty ?? (Array.isArray(allowedValues) ? allowedValues.map(spell).join(', ') : undefined);
  const subject = path.length === 0 ? 'the arguments' : `the argument "${path.join('.')}"`;
  return `${subject} ${error?.message}${hint === undefined ? '' : `: ${hint}`}`.slice(0, 500);
}

/** Ajv knows only doubles. The nearest one is close enough to check a type and a range. */
function approximate(value: Json): Json {
  if (isOversizeNumber(value)) return Math.max(-Number.MAX_VALUE, Math.min(Number.MAX_VALUE, Number(value.toString())));
  if (isList(value)) return value.map(approximate);
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, approximate(member)]));
}
