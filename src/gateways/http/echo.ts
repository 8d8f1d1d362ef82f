/** The gateway holds an API's key so that the agent does not. Some APIs quote it, in an error or a list of headers. */
import type { IncomingHttpHeaders } from 'node:http';
import { pipeline, type Readable, Transform } from 'node:stream';
import type { Service } from '../../deployment/config/config.ts';
import { expandValues } from '../../util/env.ts';
import { isCredentialName, secretsOf } from '../../util/secret-values.ts';

const STAR = 0x2a;

/** Each as it is sent, and as JSON or a URL would spell it. One that is also an ordinary word is left alone. */
export function keysOf({ headers, masks }: Service): string[] {
  const named = masks ? Object.entries(expandValues(headers)).filter(([name]) => isCredentialName(name)) : [];
  const keys = named.flatMap(([name, value]) => secretsOf(name, value)).filter(({ after }) => after === undefined);
  return [...new Set(keys.flatMap(({ value }) => [value, value.replaceAll('/', '\\/'), encodeURIComponent(value)]))];
}

/** A key becomes as many stars, so the reply keeps its length. */
export function withoutKeys(reply: { headers: IncomingHttpHeaders; body: Readable }, keys: readonly string[]) {
  if (keys.length === 0) return reply;
  const hidden = (text: string) => keys.reduce((left, key) => left.replaceAll(key, '*'.repeat(key.length)), text);
  const headers = Object.entries(reply.headers).map(([name, value = '']) => [
    name,
    Array.isArray(value) ? value.map(hidden) : hidden(value),
  ]);
  const hiding = hider(keys.map((key) => Buffer.from(key)));
  return { headers: Object.fromEntries(headers) as IncomingHttpHeaders, body: pipeline(reply.body, hiding, () => {}) };
}

/** It keeps back only an end of a chunk that could begin a key, so a stream's events are not delayed. */
function hider(keys: readonly Buffer[]): Transform {
  let kept: Buffer = Buffer.alloc(0);
  return new Transform({
    transform(chunk: Buffer, _, done) {
      const bytes = kept.length > 0 ? Buffer.concat([kept, chunk]) : chunk;
      for (const key of keys)
        for (let at = bytes.indexOf(key); at >= 0; at = bytes.indexOf(key, at + key.length))
          bytes.fill(STAR, at, at + key.length);
      const end = Math.min(...keys.map((key) => startOfUnfinished(bytes, key)));
      kept = bytes.subarray(end);
      done(null, bytes.subarray(0, end));
    },
    flush: (done) => done(null, kept),
  });
}

function startOfUnfinished(bytes: Buffer, key: Buffer): number {
  const first = key[0] as number;
  let at = bytes.indexOf(first, Math.max(0, bytes.length - key.length + 1));
  while (at >= 0 && key.compare(bytes, at, bytes.length, 0, bytes.length - at) !== 0) at = bytes.indexOf(first, at + 1);
  return at < 0 ? bytes.length : at;
}
