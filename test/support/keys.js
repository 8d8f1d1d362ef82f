import { createPrivateKey, createPublicKey, generateKeyPairSync } from 'node:crypto';

/** Takes the arguments of `generateKeyPairSync`. `src/util/crypto.ts` says why the key goes through PEM. */
export function keyPair(type, options) {
  const publicKeyEncoding = { type: 'spki', format: 'pem' };
  const privateKeyEncoding = { type: 'pkcs8', format: 'pem' };
  const { publicKey, privateKey } = generateKeyPairSync(type, { ...options, publicKeyEncoding, privateKeyEncoding });
  return { publicKey: createPublicKey(publicKey), privateKey: createPrivateKey(privateKey) };
}
