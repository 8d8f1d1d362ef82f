import { createRequire } from 'node:module';
import type { Ajv, ErrorObject, Options, ValidateFunction } from 'ajv';
import { messageOf, refusal } from '../base/errors.ts';
import { isList, isObject, isOversizeNumber, type Json, type JsonObject } from '../base/json.ts';
import { compileRegExp } from '../base/regexp.ts';
import { fold } from '../base/text.ts';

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
  code: {
    regExp: Object.assign(
      (pattern: string) => {
        const compiled = compilePattern(pattern);
        return { test: (text: string) => compiled.test(text), toString: () => pattern };
      },
      { code: 'compilePattern' },
    ),
  },
};

/** RE2 runs in linear time. Only what it cannot express, such as a lookahead, goes to the engine that backtracks. */
function compilePattern(pattern: string): { test(text: string): boolean } {
  for (const compile of [compileRegExp, (source: string) => new RegExp(source, 'u')]) {
    try {
      return compile(pattern);
    } catch {}
  }
  return new RegExp(pattern);
}

const compiled = new WeakMap<JsonObject, ValidateFunction>();

/** Throws if the schema cannot be compiled. */
export function validatorOf(schema: JsonObject): ValidateFunction {
  let validate = compiled.get(schema);
  if (!validate) {
    const { $schema, $async, ...body } = approximate(schema) as JsonObject;
    const declared = typeof $schema === 'string' ? $schema : '';
    // MCP's default is 2020-12, but servers that name no dialect often write tuples as draft-07 does.
    const isOld = declared ? declared.includes('draft-0') : JSON.stringify(body).includes('"items":[');
    const Dialect: typeof Ajv = require(isOld ? 'ajv' : `ajv/dist/${declared.includes('2019') ? 2019 : 2020}.js`);
    validate = new Dialect(OPTIONS).compile(body);
    compiled.set(schema, validate);
  }
  return validate;
}

/** Throws ARGUMENTS_INVALID with the cause. The cause never quotes a value. */
export function validateArguments(schema: JsonObject, args: JsonObject, secret: readonly (readonly string[])[]): void {
  let validate: ValidateFunction;
  try {
    validate = validatorOf(schema);
  } catch (error) {
    throw refusal('ARGUMENTS_INVALID', `the tool's schema cannot be used: ${messageOf(error)}`);
  }
  if (!validate(hasOversizeNumber(args) ? approximate(args) : args)) {
    throw refusal('ARGUMENTS_INVALID', describe(validate.errors?.at(-1), secret));
  }
  refuseTwins(schema, args);
}

/** Some JSON readers, Go's among them, ignore case: they would take `Path` for the `path` that was checked. */
function refuseTwins(schema: Json | undefined, value: Json): void {
  if (!isObject(schema)) return;
  if (isList(value)) for (const item of value) refuseTwins(schema.items, item);
  const known = schema.properties;
  if (!isObject(value) || !isObject(known)) return;
  for (const [key, member] of Object.entries(value)) {
    if (Object.hasOwn(known, key)) {
      refuseTwins(known[key], member);
      continue;
    }
    const twin = Object.keys(known).find((name) => fold(name) === fold(key));
    if (twin) throw refusal('ARGUMENTS_INVALID', `the argument "${twin}" must be written in that letter case`);
  }
}

function describe(error: ErrorObject | undefined, secret: readonly (readonly string[])[]): string {
  const path = (error?.instancePath ?? '').split('/').slice(1);
  // The keys inside a secret are part of it.
  const secretNames = secret.map((each) => each.at(-1));
  const secretAt = path.findIndex((key) => secretNames.includes(key));
  if (secretAt >= 0) return `the argument "${path.slice(0, secretAt + 1).join('.')}" does not fit the tool's schema`;
  const { additionalProperty, allowedValues } = error?.params ?? {};
  const hint = additionalProperty ?? (Array.isArray(allowedValues) ? allowedValues.join(', ') : undefined);
  const subject = path.length === 0 ? 'the arguments' : `the argument "${path.join('.')}"`;
  return `${subject} ${error?.message}${hint === undefined ? '' : `: ${hint}`}`.slice(0, 500);
}

const hasOversizeNumber = (value: Json): boolean =>
  isOversizeNumber(value) ||
  (typeof value === 'object' && value !== null && Object.values(value).some(hasOversizeNumber));

/** Ajv knows only doubles. The nearest one is close enough to check a type and a range. */
function approximate(value: Json): Json {
  if (isOversizeNumber(value)) return Math.max(-Number.MAX_VALUE, Math.min(Number.MAX_VALUE, Number(value.toString())));
  if (isList(value)) return value.map(approximate);
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, approximate(member)]));
}
