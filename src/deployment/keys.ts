import { createCipheriv, createDecipheriv, createHmac, hkdfSync, randomBytes } from 'node:crypto';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf, refusal } from '../util/errors.ts';
import { createOnce } from '../util/files.ts';

const KEY_LINE = /^procura-secret-v1 ([\w-]{43})\s*$/;
const IV_BYTES = 12;
const TAG_BYTES = 16;

/** The keys that are derived from the deployment's secret. It is never exported. */
export interface Keys {
  /** Tells whether two processes are of the same deployment, and nothing about its secret. */
  readonly fingerprint: string;
  /** What stands for a secret in a digest. Without the key, a guess at the secret cannot be tested. */
  conceal(tenant: string, text: string): string;
  /**
   * Encrypts text that belongs to one place, which must be named again to read it. A row keeps the result in a member
   * whose name starts with `sealed`, where a rotation finds it. Anywhere else, it lasts until its secret is retired.
   */
  encrypt(text: string, place: string): string;
  decrypt(encrypted: string, place: string): string;
  /** 32 bytes that are the same whenever they are asked for this use. */
  derive(use: string): Buffer;
  /** Asks the store. False while the secret has been rotated to one that this process lacks. */
  areCurrent(): Promise<boolean>;
}

/** What one key file holds. */
export class Secret {
  readonly text: string;
  readonly fingerprint: string;
  readonly #encrypting: Buffer;

  constructor(text = randomBytes(32).toString('base64url')) {
    this.text = text;
    // These words go into the keys, so stored data depends on them.
    this.fingerprint = this.derive('fingerprint').toString('hex');
    this.#encrypting = this.derive('seal');
  }

  get id(): string {
    return this.fingerprint.slice(0, 12);
  }

  derive(use: string): Buffer {
    return Buffer.from(hkdfSync('sha256', Buffer.from(this.text, 'base64url'), '', `procura ${use} v1`, 32));
  }

  seal(plain: Buffer, place: string): Buffer {
    const iv = randomBytes(IV_BYTES);
    const cipher = createCipheriv('aes-256-gcm', this.#encrypting, iv).setAAD(Buffer.from(place));
    return Buffer.concat([iv, cipher.update(plain), cipher.final(), cipher.getAuthTag()]);
  }

  open(sealed: Buffer, place: string): Buffer {
    const iv = sealed.subarray(0, IV_BYTES);
    const decipher = createDecipheriv('aes-256-gcm', this.#encrypting, iv, { authTagLength: TAG_BYTES });
    decipher.setAAD(Buffer.from(place)).setAuthTag(sealed.subarray(-TAG_BYTES));
    return Buffer.concat([decipher.update(sealed.subarray(IV_BYTES, -TAG_BYTES)), decipher.final()]);
  }
}

/** The layer that a later secret puts around what the first has sealed. */
export interface Wrapper {
  wrap(sealed: Buffer): string;
  unwrap(wrapped: string): Buffer;
  /** Reads which secrets are in use. False if the current one cannot be had. */
  look(): Promise<boolean>;
}

export function keysFrom(first: Secret, wrapper: Wrapper): Keys {
  const concealing = first.derive('conceal');
  return {
    fingerprint: first.fingerprint,
    areCurrent: () => wrapper.look(),
    derive: (use) => first.derive(use),
    conceal: (tenant, text) =>
      `hmac-sha256:${createHmac('sha256', concealing).update(`${tenant}\n`).update(text).digest('hex')}`,
    encrypt: (text, place) => wrapper.wrap(first.seal(Buffer.from(text), place)),
    decrypt: (encrypted, place) => first.open(wrapper.unwrap(encrypted), place).toString(),
  };
}

/** Stands in for keys that cannot be had. Each use throws why. */
export function missingKeys(fingerprint: string, why: unknown): Keys {
  const refuse = () => {
    throw why;
  };
  return {
    fingerprint,
    conceal: refuse,
    encrypt: refuse,
    decrypt: refuse,
    derive: refuse,
    areCurrent: async () => false,
  };
}

const FIRST_FILE = 'secret.key';
const SECRET_FILE = /^secret(\.[\w-]+)?\.key$/;

export const secretFiles = (folder: string): string[] =>
  existsSync(folder) ? readdirSync(folder).flatMap((name) => (SECRET_FILE.test(name) ? join(folder, name) : [])) : [];

export function readSecret(file: string): Secret {
  try {
    const text = KEY_LINE.exec(readFileSync(file, 'utf8'))?.[1];
    if (!text) throw new Error('it is not a key that this version of Procura wrote');
    return new Secret(text);
  } catch (error) {
    throw refusal('CONFIGURATION_INVALID', `${file}: ${messageOf(error)}`);
  }
}

/** By file. One that is still being copied must not stop a process that has no need of it. */
export function secretsIn(folder: string): Map<string, Secret> {
  const found = new Map<string, Secret>();
  for (const file of secretFiles(folder)) {
    try {
      found.set(file, readSecret(file));
    } catch {
      // Whoever needs it says that it is missing.
    }
  }
  return found;
}

/** Writes a new secret, unless that file is there already, and returns the file. */
export function createSecret(folder: string, isFirst: boolean): string {
  const { id, text } = new Secret();
  const file = isFirst ? firstFile(folder) : join(folder, `secret.${id}.key`);
  try {
    if (!existsSync(file)) createOnce(file, `procura-secret-v1 ${text}\n`);
    return file;
  } catch (error) {
    throw refusal('CONFIGURATION_INVALID', `${file}: ${messageOf(error)}`);
  }
}

export const firstFile = (folder: string): string => join(folder, FIRST_FILE);
