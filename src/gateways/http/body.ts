/** A request's body, in each encoding that the gateway takes. It leaves in the one in which it came. */

import { randomUUID } from 'node:crypto';
import type { SizeLimits } from '../../core/request/freeze.ts';
import type { HttpTerms } from '../../core/request/route.ts';
import { refusal } from '../../util/errors.ts';
import { isObject, type Json, JsonError, type JsonObject, parseJson, stringify } from '../../util/json.ts';
import {
  type Entry,
  type Field,
  fieldsIn,
  fieldsOf,
  MAX_FIELDS,
  type Reading,
  readFields,
  type Styles,
  textOf,
  tooManyFields,
} from './fields.ts';
import { invalid } from './typing.ts';

export type Encoding = NonNullable<HttpTerms['body']>;

export interface Body {
  /** Its `Content-Type`. */
  readonly type: string;
  readonly bytes: Uint8Array;
}

const TYPES = { json: 'application/json', form: 'application/x-www-form-urlencoded', multipart: 'multipart/form-data' };
const UTF8_ONLY = /^ *(; *charset="?utf-8"? *)?$/i;

const utf8 = new TextDecoder('utf-8', { fatal: true });

/** For a wide object this takes half the time of `Object.entries`. */
export const entriesOf = (object: JsonObject): Entry[] => Object.keys(object).map((key) => [key, object[key] as Json]);

/** Throws if the tool does not take it. An empty body may have any type. */
export function encodingOf({ type, bytes }: Body, declared: Encoding | undefined): Encoding {
  if (declared === 'bytes') return declared;
  const taken = declared ? [declared] : (['json', 'form'] as const);
  const found = taken.find(
    (each) =>
      type.toLowerCase().startsWith(TYPES[each]) &&
      (each === 'multipart' || UTF8_ONLY.test(type.slice(TYPES[each].length))),
  );
  if (found || bytes.length === 0) return found ?? declared ?? 'json';
  throw invalid(`the body must be ${taken.map((each) => TYPES[each]).join(' or ')}`);
}

export async function readBody(body: Body, encoding: Encoding, reading: Reading, limits: SizeLimits): Promise<Entry[]> {
  const { type, bytes } = body;
  if (bytes.length === 0) return [];
  switch (encoding) {
    case 'json':
      return entriesOf(objectIn(textIn(bytes), limits));
    case 'form':
      return readFields(fieldsIn(textIn(bytes)), reading);
    case 'multipart':
      return readFields(await partsIn(body), reading);
    case 'bytes':
      return [['body', { type, base64: Buffer.from(bytes).toString('base64') }]];
  }
}

export function writeBody(entries: readonly Entry[], encoding: Encoding, styles: Styles): Body {
  const fields = () => entries.flatMap((entry) => fieldsOf(entry, styles));
  switch (encoding) {
    case 'json':
      return { type: TYPES.json, bytes: Buffer.from(stringify(Object.fromEntries(entries))) };
    case 'form':
      return { type: TYPES.form, bytes: Buffer.from(textOf(fields())) };
    case 'multipart':
      return multipartOf(fields());
    case 'bytes': {
      const { type = '', base64 = '' } = (entries[0]?.[1] ?? {}) as Record<string, string>;
      return { type, bytes: Buffer.from(base64, 'base64') };
    }
  }
}

function textIn(bytes: Uint8Array): string {
  try {
    return utf8.decode(bytes);
  } catch {
    throw invalid('the body is not UTF-8');
  }
}

function objectIn(text: string, { nesting, requestValues }: SizeLimits): JsonObject {
  let value: Json;
  try {
    value = parseJson(text, nesting, requestValues);
  } catch (error) {
    if (!(error instanceof JsonError)) throw error;
    const code = error.isTooLarge ? 'REQUEST_TOO_LARGE' : 'ARGUMENTS_INVALID';
    throw refusal(code, `the body cannot be read, because ${error.message}`);
  }
  if (!isObject(value)) throw invalid('the body must be a JSON object');
  return value;
}

/** Parsers differ on how these are escaped in the head of a part. */
const UNSAFE_IN_HEAD = /["\\%;\p{Cc}]/u;

async function partsIn({ type, bytes }: Body): Promise<Field[]> {
  // Counted before any is built.
  const heads = Buffer.from(bytes)
    .toString('latin1')
    .split(/\ncontent-disposition/i, MAX_FIELDS + 2);
  if (heads.length > MAX_FIELDS + 1) throw tooManyFields();
  const form = await new Response(bytes, { headers: { 'content-type': type } }).formData().catch(() => {
    throw invalid('the body is not well-formed multipart/form-data');
  });
  const read = async ([name, value]: [string, string | File]): Promise<Field> => {
    if (UNSAFE_IN_HEAD.test(typeof value === 'string' ? name : name + value.name))
      throw invalid('the name of a part or of a file has one of "\\%; or a control character');
    if (typeof value === 'string') return [name, value];
    const base64 = Buffer.from(await value.arrayBuffer()).toString('base64');
    return [name, { filename: value.name, type: value.type || 'application/octet-stream', base64 }];
  };
  return Promise.all(Array.from(form, read));
}

/** `FormData` would rewrite the line breaks of each text. */
function multipartOf(fields: readonly Field[]): Body {
  const boundary = randomUUID();
  const parts = fields.flatMap(([name, value]) => {
    const head = `--${boundary}\r\nContent-Disposition: form-data; name="${name}"`;
    if (typeof value === 'string') return Buffer.from(`${head}\r\n\r\n${value}\r\n`);
    const file = `${head}; filename="${value.filename}"\r\nContent-Type: ${value.type}\r\n\r\n`;
    return [Buffer.from(file), Buffer.from(String(value.base64), 'base64'), Buffer.from('\r\n')];
  });
  const bytes = Buffer.concat([...parts, Buffer.from(`--${boundary}--\r\n`)]);
  return { type: `${TYPES.multipart}; boundary=${boundary}`, bytes };
}
