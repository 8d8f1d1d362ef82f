import { randomBytes } from 'node:crypto';
import { digestOfText } from '../base/canonical.ts';

/** An operator's credential is a random secret behind its tenant's name. The store keeps only its digest. */
export const newOperatorKey = (tenant: string): string =>
  `procura-operator~${tenant}~${randomBytes(32).toString('base64url')}`;

export function readOperatorKey(key: string): { tenant: string; secretDigest: string } | undefined {
  const tenant = /^procura-operator~([\w.-]+)~[\w-]{43}$/.exec(key)?.[1];
  return tenant === undefined ? undefined : { tenant, secretDigest: digestOfText(key) };
}
