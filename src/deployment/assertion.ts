/** What the gateway, which signs an assertion, and the upstream, which verifies it, must agree on. */
import { createHash } from 'node:crypto';

export const ASSERTION_HEADER = 'procura-assertion';

/** Access tokens are signed with the same keys. The type is what keeps either from passing for the other. */
export const ASSERTION_TYPE = 'procura-assertion+jwt';

export const ASSERTION_TTL_SECONDS = 30;

/** Neither a method nor a request target can hold a line break, so no two requests give the same bytes. */
export function digestOfRequest(method: string, target: string, body: string | Uint8Array = ''): string {
  return `sha256:${createHash('sha256').update(`${method}\n${target}\n`).update(body).digest('hex')}`;
}
