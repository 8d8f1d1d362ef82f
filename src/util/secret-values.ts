/** Which values of a secret file or a variable are worth a mask. `true`, `3000` and `postgres` occur everywhere, and are not. */
import { basename } from 'node:path';
import { unescape as decoded } from 'node:querystring';
import { parseEnv } from 'node:util';
import { isSecretName, type SecretKind } from './secrets.ts';

const MIN_LENGTH = 6;
const MAX_LENGTH = 4096;

/** A value to mask. One that is also an ordinary word is masked only where its name stands before it. */
export interface Secret {
  readonly value: string;
  readonly after?: string;
  readonly of?: SecretKind;
}

export const ofKind = (of: SecretKind, secrets: readonly Secret[]): Secret[] =>
  secrets.map((each) => ({ ...each, of }));

const PLACEHOLDER =
  /^(true|false|null|none|undefined|postgres(ql)?|mysql|redis|mongo|root|admin|guest|user|test|password|secret|example|(change|replace)[_-]?me|x{3,}|minioadmin|localhost|development|production)$|^\$\{?\w+\}?$|^<.*>$/i;
/** What an example file has where a value belongs. It is also in the project's documents, which must stay editable. */
const TO_FILL_IN = /^(your|put|insert|enter|paste)[ _-]([a-z]+[ _-]){0,3}(here|key|token|secret|password)$/i;
const IS_WORD = /^([A-Za-z][a-z]{0,11}|[A-Z]{1,12}|\d{1,9})$/;
const IS_PLACE = /^(~|\.{0,2})\/[\w.@-]*(\/[\w.@-]*)*$|^[a-z][\w+.-]*:\/\//;
/** A setting about a credential, such as where it is or how long it lasts. */
const ABOUT_ONE =
  /_(file|path|dir|url|uri|endpoint|host|domain|name|type|ttl|expir\w*|header|prefix|region|algorithm|provider|method|mode|issuer|audience|scopes?)$|(^|_)(cache|sort|partition)_key$/i;

/** It has a long stretch of letters and digits that no person would choose as a name. */
const looksRandom = (text: string): boolean =>
  (text.match(/[A-Za-z\d+/]{12,}|[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/g) ?? []).some(
    (run) => (run.match(/\d[A-Za-z]|[A-Za-z]\d|[a-z][A-Z]/g)?.length ?? 0) >= 4 && /\d/.test(run),
  );

export const isCredentialName = (name: string): boolean => {
  const words = name.replace(/([a-z])([A-Z])/g, '$1_$2').replace(/[.-]/g, '_');
  return (
    (isSecretName(words) || /(^|_)(pass|pw|pin|authorization|identitytoken)($|_)/i.test(words)) &&
    !ABOUT_ONE.test(words)
  );
};

function inUrl(text: string): Secret[] {
  const [, scheme = '', user = '', password, rest = ''] =
    /^([a-z][\w+.:-]*:\/\/)(?:([^\s/:@]*)(?::(\S*))?@)?(\S*)$/i.exec(text) ?? [];
  const query = [...new URLSearchParams(rest.split('?')[1])].flatMap(([name, value]) =>
    isCredentialName(name) || name === 'sig' ? secretsOf('key', value) : [],
  );
  const steps = [user, ...(rest.split('?')[0] as string).split('/').slice(1)]
    .filter(looksRandom)
    .map((value) => ({ value }));
  const login = [...new Set(password ? [password, decoded(password)] : [])]
    .flatMap((each) => secretsOf('password', each))
    .map((each) => (each.after ? { ...each, after: `${scheme}${user}` } : each));
  return [...login, ...query, ...steps];
}

/** Of one named value. */
export function secretsOf(name: string, given: string): Secret[] {
  const value = given.trim();
  if (value.length > MAX_LENGTH || value.includes('\n'))
    return value
      .split('\n')
      .flatMap((line) => (looksRandom(line) ? [{ value: line.trim().slice(0, MAX_LENGTH) }] : []));
  if (PLACEHOLDER.test(value) || TO_FILL_IN.test(value)) return [];
  if (IS_PLACE.test(value) && !(value.startsWith('/') && looksRandom(value) && isCredentialName(name)))
    return inUrl(value);
  const [, scheme, token = ''] = /^(bearer|basic|token) +(\S+)$/i.exec(value) ?? [];
  if (scheme)
    return [
      ...secretsOf('token', token),
      ...(/basic/i.test(scheme)
        ? secretsOf('password', Buffer.from(token, 'base64').toString().replace(/^.*?:/, ''))
        : []),
    ];
  const inside = /[;{]|\w=\S+ \w+=/.test(value)
    ? pairsIn(value.replace(/[;,{} ]+(?="?\w+"?[=:])/g, '\n').replace(/[;}]$/, '')).flatMap(([key, each]) =>
        each === value ? [] : secretsOf(key, each),
      )
    : value.startsWith('jdbc:')
      ? inUrl(value)
      : [];
  if (!isCredentialName(name))
    return inside.length === 0 && looksRandom(value) && !/\s|\.[a-z]{2,}(:\d+)?$/.test(value) ? [{ value }] : inside;
  if (value.length < MIN_LENGTH || IS_WORD.test(value))
    return value.length < 4 || /^\d{1,5}$/.test(value) ? [] : [{ value, after: name }];
  return [{ value }, ...inside];
}

/** `name = value`, `name: value` and `name value`, as settings of every kind have them. */
const PAIR =
  /^[ \t-]*(?:export +|.{0,200}?\/:)?["']?([\w.-]{1,128})["']?(?:[ \t]*[:=](?!\/\/)[ \t]*|[ \t]+)(?:(?:"((?:[^"\\\n]|\\.){0,4096})"|'([^'\n]{0,4096})')[ \t,;]*(?:#.*)?|(.+))$/gm;
const AFTER_A_VALUE = /(?<![ \t,;])[ \t,;]+$|(?<![ \t])[ \t]+#.*/;

const pairsIn = (text: string): [string, string][] =>
  [...text.matchAll(PAIR)].flatMap(([, name = '', doubled, single, bare = '']) => {
    // Some formats have escapes between double quotes, and some do not.
    const unescaped = doubled?.includes('\\') ? [doubled.replace(/\\(["\\$])/g, '$1')] : [];
    return [doubled ?? single ?? bare.replace(AFTER_A_VALUE, ''), ...unescaped].map((value): [string, string] => [
      name,
      value,
    ]);
  });

function leavesOf(value: unknown, name: string, depth = 0): [string, string][] {
  if (typeof value === 'string') return [[name, value]];
  if (typeof value !== 'object' || value === null || depth > 32) return [];
  return Object.entries(value).flatMap(([key, each]) =>
    leavesOf(each, Array.isArray(value) || key === 'value' ? name : key, depth + 1),
  );
}

function parsedJson(text: string): unknown {
  try {
    return /^\s*[{[]/.test(text) ? JSON.parse(text.trimStart()) : undefined;
  } catch {
    return undefined;
  }
}

/** Of a file that a rule denies: the values of its settings, the lines of a key, or its only line. */
export function secretsInFile(path: string, text: string): Secret[] {
  const json = parsedJson(text);
  if (json !== undefined) return leavesOf(json, '').flatMap(([name, value]) => secretsOf(name, value));
  const ofEnv = /(^|\.)env(rc)?($|\.)|\.vars$/.test(basename(path))
    ? (Object.entries(parseEnv(text)) as [string, string][])
    : [];
  const logins = Array.from(
    text.matchAll(/\bpassword +(\S+)|^(?:[^:\s]+:){4}(\S+)$/gm),
    ([, ofNetrc, ofPgpass]): [string, string] => ['password', (ofNetrc ?? ofPgpass) as string],
  );
  const pairs = [...ofEnv, ...pairsIn(text).filter(([, value]) => !/^=*$/.test(value)), ...logins];
  const lines = text
    .split('\n')
    .map((line) => line.trim())
    .filter((line) => line && !/^(#|-----|\[)/.test(line));
  const isBare = (line: string) => !/^[\w.-]+ ?[:=](?!\/\/) ?[^=]/.test(line) && ofEnv.length === 0;
  const bare = lines.filter(isBare);
  const found = [
    ...pairs.flatMap(([name, value]) => secretsOf(name, value)),
    ...bare.flatMap((line) => secretsOf('', line)),
  ];
  const [only = ''] = lines.length === 1 && found.length === 0 ? bare : [];
  return only.length >= MIN_LENGTH && only.length <= MAX_LENGTH && !PLACEHOLDER.test(only) ? [{ value: only }] : found;
}

export const secretsOfEnvironment = (): Secret[] =>
  Object.entries(process.env).flatMap(([name, value = '']) =>
    isSecretName(name) || value.includes('@') ? secretsOf(name, value) : [],
  );
