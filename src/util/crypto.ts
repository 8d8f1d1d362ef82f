import { createPrivateKey, generateKeyPairSync, hash, type KeyObject, timingSafeEqual } from 'node:crypto';

/** It takes the same time wherever the two differ, also in their length. */
export const isSameSecret = (a: string | Buffer, b: string | Buffer): boolean =>
  timingSafeEqual(hash('sha256', a, 'buffer'), hash('sha256', b, 'buffer'));

/**
 * The key is read back from PEM, because a generated KeyObject shares a lock with the job that made it.
 * Node deadlocks if it collects that job while the key is being exported as a JWK.
 */
export function newPrivateKey(curve: 'P-256' | 'Ed25519'): KeyObject {
  const publicKeyEncoding = { type: 'spki', format: 'pem' } as const;
  const privateKeyEncoding = { type: 'pkcs8', format: 'pem' } as const;
  const { privateKey } =
    curve === 'Ed25519'
      ? generateKeyPairSync('ed25519', { publicKeyEncoding, privateKeyEncoding })
      : generateKeyPairSync('ec', { namedCurve: curve, publicKeyEncoding, privateKeyEncoding });
  return createPrivateKey(privateKey);
}

/** What precedes the seed of an Ed25519 key in PKCS #8, by RFC 8410. */
const ED25519_PKCS8 = Buffer.from('302e020100300506032b657004220420', 'hex');

export const ed25519KeyOf = (seed: Buffer): KeyObject =>
  createPrivateKey({ key: Buffer.concat([ED25519_PKCS8, seed]), format: 'der', type: 'pkcs8' });
