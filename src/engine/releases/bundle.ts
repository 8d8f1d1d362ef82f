import type { KeyObject } from 'node:crypto';
import * as z from 'zod';
import type { Policy } from '../../core/policy/compile.ts';
import { policyOfText } from '../../core/policy/layers.ts';
import { ProcuraError, type Reason, type ReasonCode } from '../../util/errors.ts';
import { digestOfText } from '../../util/json.ts';
import { formatInstant, SECOND_MS } from '../../util/time.ts';
import { publicLine, type TrustedKeys } from './keys.ts';

const TYPE = 'procura-policy+jws';
const ALGORITHM = 'EdDSA';

const payload = z.strictObject({ tenant: z.string(), version: z.int().min(1), exp: z.int(), policy: z.string() });

interface Contents {
  readonly tenant: string;
  readonly version: number;
  readonly expiresAtMs: number;
  readonly policy: Policy;
}

/** A bundle whose signature, tenant and version were checked. Its expiry is checked at each use. */
export interface Bundle extends Contents {
  readonly digest: string;
}

/** A bundle, or why it cannot be used. */
export type Opened = Bundle | readonly Reason[];

// `jose` is loaded on first use, so that a process with a plain policy file starts without it.

export async function signBundle({ tenant, version, expiresAtMs, policy }: Contents, key: KeyObject): Promise<string> {
  const { CompactSign } = await import('jose');
  const claims = { tenant, version, exp: Math.ceil(expiresAtMs / SECOND_MS), policy: policy.text };
  return new CompactSign(Buffer.from(JSON.stringify(claims)))
    .setProtectedHeader({ alg: ALGORITHM, typ: TYPE, kid: publicLine(key) })
    .sign(key);
}

/** Verifies what the store holds as a tenant's bundle of this version. */
export async function openBundle(
  jws: string | undefined,
  tenant: string,
  version: number,
  keys: TrustedKeys,
): Promise<Opened> {
  const refuse = (code: ReasonCode, what: string) => [{ code, detail: `the policy bundle ${version} ${what}` }];
  if (jws === undefined) return refuse('POLICY_BUNDLE_MISSING', 'is not in the store');
  const { compactVerify, decodeProtectedHeader } = await import('jose');
  try {
    const { kid = '', typ } = decodeProtectedHeader(jws);
    if (typ !== TYPE) return refuse('POLICY_BUNDLE_INVALID', 'is another kind of document');
    const key = keys.get(kid);
    if (!key) return refuse('POLICY_BUNDLE_UNTRUSTED', 'is signed with a key that is not in bundles.keys');
    // Base64 readers skip spaces and spare bits, which would give one signed bundle many digests.
    const signature = jws.slice(jws.lastIndexOf('.') + 1);
    if (Buffer.from(signature, 'base64url').toString('base64url') !== signature)
      return refuse('POLICY_BUNDLE_INVALID', 'was altered');
    const verified = await compactVerify(jws, key, { algorithms: [ALGORITHM] });
    const claims = payload.parse(JSON.parse(Buffer.from(verified.payload).toString()));
    if (claims.tenant !== tenant) return refuse('POLICY_BUNDLE_INVALID', 'was signed for another tenant');
    if (claims.version !== version) {
      const code = claims.version < version ? 'POLICY_BUNDLE_STALE' : 'POLICY_BUNDLE_INVALID';
      return refuse(code, `was replaced with version ${claims.version}`);
    }
    const policy = policyOfText(claims.policy);
    return { tenant, version, policy, expiresAtMs: claims.exp * SECOND_MS, digest: digestOfText(jws) };
  } catch (error) {
    return error instanceof ProcuraError ? error.reasons : refuse('POLICY_BUNDLE_INVALID', 'was altered');
  }
}

/** The bundle, unless it has expired by `nowMs`. */
export function unexpired(opened: Opened, nowMs: number): Opened {
  if (!('policy' in opened) || nowMs < opened.expiresAtMs) return opened;
  const detail = `the policy bundle ${opened.version} expired at ${formatInstant(opened.expiresAtMs)}`;
  return [{ code: 'POLICY_BUNDLE_EXPIRED', detail }];
}
