import { createPrivateKey, createPublicKey, type KeyObject } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { type Config, PUBLIC_KEY_PREFIX } from '../../deployment/config/config.ts';
import { newPrivateKey } from '../../util/crypto.ts';
import { errorCode, refusal } from '../../util/errors.ts';
import { readText, whyUnreadable } from '../../util/files.ts';

/** The keys whose bundles a deployment accepts, each under its public line. */
export type TrustedKeys = ReadonlyMap<string, KeyObject>;

/** A key's public half as the configuration takes it. It is also the `kid` of its bundles. */
export const publicLine = (key: KeyObject): string => PUBLIC_KEY_PREFIX + key.export({ format: 'jwk' }).x;

/** Writes a new signing key, which only its owner can read, and returns its public line. */
export function createSigningKey(file: string): string {
  const privateKey = newPrivateKey('Ed25519');
  try {
    writeFileSync(file, privateKey.export({ format: 'pem', type: 'pkcs8' }), { mode: 0o600, flag: 'wx', flush: true });
  } catch (error) {
    const why = errorCode(error) === 'EEXIST' ? `${file} exists already` : whyUnreadable(file, error);
    throw refusal('ARGUMENTS_INVALID', why);
  }
  return publicLine(privateKey);
}

export const readSigningKey = (file: string): KeyObject =>
  ed25519(file, 'private key in PEM', () => createPrivateKey(readText(file)));

export function trustedKeys({ bundleKeys }: Config): TrustedKeys {
  if (!bundleKeys)
    throw refusal(
      'CONFIGURATION_INVALID',
      'the configuration does not use signed bundles.\nRun "procura policy keygen FILE", and list what it prints under bundles.keys.',
    );
  const keys = bundleKeys.map((given) =>
    ed25519(given, 'public key', () => {
      const text = given.startsWith(PUBLIC_KEY_PREFIX) ? given : readText(given).trim();
      // Node would derive the public half of a private key, and a replica must never hold one.
      if (text.startsWith('-----BEGIN PUBLIC KEY-----')) return createPublicKey(text);
      if (!text.startsWith(PUBLIC_KEY_PREFIX)) return undefined;
      const x = text.slice(PUBLIC_KEY_PREFIX.length);
      return createPublicKey({ format: 'jwk', key: { kty: 'OKP', crv: 'Ed25519', x } });
    }),
  );
  return new Map(keys.map((key) => [publicLine(key), key]));
}

function ed25519(place: string, what: string, read: () => KeyObject | undefined): KeyObject {
  try {
    const key = read();
    if (key?.asymmetricKeyType === 'ed25519') return key;
  } catch (error) {
    if (error instanceof Error && 'syscall' in error)
      throw refusal('CONFIGURATION_INVALID', whyUnreadable(place, error));
  }
  throw refusal('CONFIGURATION_INVALID', `${place}: it is not an Ed25519 ${what}`);
}
