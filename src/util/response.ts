/** Reading what another service answers, within a bound. */
import { errorCode, ProcuraError } from './errors.ts';
import { type Json, JsonError, parseJson } from './json.ts';

const MAX_NESTING = 64;

/** Something that was wrong with an answer, in words that hold no URL, header or body. */
export class BadAnswer extends Error {}

/** The service knows nothing of what it was asked about. */
export class NotFound extends BadAnswer {}

/** Undefined past `maxBytes`, where it stops reading. */
export async function readAtMost(
  body: AsyncIterable<Uint8Array> | null,
  maxBytes: number,
): Promise<Buffer | undefined> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of body ?? []) {
    bytes += chunk.length;
    if (bytes > maxBytes) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

export interface Answered {
  readonly status: number;
  readonly body: (AsyncIterable<Uint8Array> & { cancel(): Promise<void> }) | null;
}

export async function jsonOf({ status, body }: Answered, maxKibibytes: number): Promise<Json> {
  if (status !== 200) {
    await body?.cancel();
    throw new (status === 404 ? NotFound : BadAnswer)(`the service answered with status ${status}`);
  }
  const bytes = await readAtMost(body, maxKibibytes * 1024);
  if (!bytes) throw new BadAnswer(`the answer is larger than ${maxKibibytes} KiB`);
  return parseJson(new TextDecoder().decode(bytes), MAX_NESTING);
}

/** The text of a host's or a client's error may quote a credential, so only its code is kept. */
export function whyNoAnswer(error: unknown): string {
  if (error instanceof BadAnswer || error instanceof ProcuraError) return error.message;
  if (error instanceof JsonError) return `the answer cannot be read, because ${error.message}`;
  const code = errorCode((error as Error | undefined)?.cause) ?? errorCode(error);
  return code && /^[A-Z_]{1,40}$/.test(code) ? `it failed with ${code}` : 'it failed';
}
