import { expiredDecision } from '../../core/policy/contract.ts';
import { freeze } from '../../core/request/freeze.ts';
import type { Reserved } from '../../engine/entries/remote.ts';
import { digestMismatch, type Obligations, unsupported } from '../../engine/send.ts';
import type { Reason } from '../../util/errors.ts';
import { canonical, digest, isObject, type JsonObject, valueAt, withValueAt } from '../../util/json.ts';

/** The server has the limits that count. These only keep a copy from running away. */
export const SIZE = { requestBytes: 256 * 1024 * 1024, nesting: 512 };

/**
 * Step 7 in a remote enforcement point. It trusts the decision for nothing that it can compute itself.
 * `askedAtMs` is when the request was sent, so that the decision's life is counted on this machine's clock alone.
 */
export function comparisonOf(action: string, given: JsonObject, reserved: Reserved, askedAtMs: number) {
  const { rewrites, concealed, request, decision, input } = reserved;
  /** The caller's own arguments, with paths and URLs as the server checked them. */
  const checked = rewrites.reduce((args, { path, value }) => withValueAt(args, path, freeze(value, SIZE)), given);
  const expiresAtMs = askedAtMs + Date.parse(decision.expiresAt) - Date.parse(input.context.now);
  const remainingMs = () => expiresAtMs - Date.now();

  /** The input digest that these arguments would have had. Only the server can conceal a secret, so secrets are compared. */
  function digestOf(outgoing: unknown): string | undefined {
    try {
      let args = freeze(outgoing, SIZE);
      if (!isObject(args)) return undefined;
      for (const { path, value } of concealed) {
        if (canonical(valueAt(args, path)) !== canonical(valueAt(checked, path))) return undefined;
        args = withValueAt(args, path, value);
      }
      const canonicalDigest = digest({ ...request, args });
      return digest({ ...input, request: { ...input.request, action, canonicalDigest } });
    } catch {
      return undefined;
    }
  }

  function isDecided(outgoing: unknown): boolean {
    const computed = digestOf(outgoing);
    return computed !== undefined && computed === decision.inputDigest;
  }

  function objections(handlers: Obligations): Reason[] {
    const { effect, obligations } = decision;
    if (effect !== 'allow' || !isDecided(checked)) return [digestMismatch];
    if (!(remainingMs() > 0)) return [expiredDecision];
    const unknown = obligations.find((name) => !handlers.has(name));
    return unknown === undefined ? [] : [unsupported(unknown)];
  }

  return { args: checked, remainingMs, digestOf, isDecided, objections };
}
