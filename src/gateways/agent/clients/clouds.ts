/** What a client needs to reach a model at Amazon or Google. */
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { readText } from '../../../util/files.ts';
import type { Needs, Surroundings } from '../client.ts';
import { addresses } from './settings.ts';

export type Access = Pick<Needs, 'hosts' | 'keys' | 'env' | 'files'>;

export const joined = (...parts: readonly Partial<Access>[]): Access => ({
  hosts: parts.flatMap(({ hosts = [] }) => hosts),
  keys: parts.flatMap(({ keys = [] }) => keys),
  env: Object.assign({}, ...parts.map(({ env }) => env)),
  files: parts.flatMap(({ files = [] }) => files),
});

const copyOf = (file: string, path: string, part = (text: string) => text): Needs['files'] =>
  existsSync(file) ? [{ path, text: part(readText(file)) }] : [];

/** Of the user's profiles only the one in use is copied, and none if Bedrock has a key of its own. */
export function bedrock({ home, env }: Surroundings, givenRegion?: string, givenProfile?: string): Access {
  const profile = givenProfile ?? env.AWS_PROFILE ?? 'default';
  const section = (text: string) =>
    text
      .split(/^(?=\[)/m)
      .filter((part) => /^\[(?:profile +)?(.*?)\]/.exec(part)?.[1] === profile)
      .join('');
  const config = copyOf(env.AWS_CONFIG_FILE ?? join(home, '.aws/config'), '.aws/config', section);
  const stored = env.AWS_SHARED_CREDENTIALS_FILE ?? join(home, '.aws/credentials');
  const ofProfile = /^region *= *(\S+)/m.exec(config[0]?.text ?? '')?.[1];
  const region = givenRegion ?? env.AWS_REGION ?? env.AWS_DEFAULT_REGION ?? ofProfile ?? 'us-east-1';
  const hasOwnKey = Boolean(env.AWS_BEARER_TOKEN_BEDROCK);
  return {
    hosts: addresses(
      ...['bedrock-runtime', 'bedrock'].map((name) => `https://${name}.${region}.amazonaws.com`),
      `https://bedrock-mantle.${region}.api.aws`,
    ),
    keys: hasOwnKey
      ? ['AWS_BEARER_TOKEN_BEDROCK']
      : ['AWS_ACCESS_KEY_ID', 'AWS_SECRET_ACCESS_KEY', 'AWS_SESSION_TOKEN'],
    env: { AWS_REGION: region, AWS_CONFIG_FILE: undefined, AWS_SHARED_CREDENTIALS_FILE: undefined },
    files: hasOwnKey || env.AWS_ACCESS_KEY_ID ? [] : [...config, ...copyOf(stored, '.aws/credentials', section)],
  };
}

const GOOGLE_LOGIN = '.config/gcloud/application_default_credentials.json';

export function vertex({ home, env }: Surroundings, region: string | undefined): Access {
  const prefix = region && region !== 'global' ? `${region}-` : '';
  return {
    hosts: addresses(`https://${prefix}aiplatform.googleapis.com`, 'https://oauth2.googleapis.com'),
    keys: [],
    env: { GOOGLE_APPLICATION_CREDENTIALS: undefined },
    files: copyOf(env.GOOGLE_APPLICATION_CREDENTIALS ?? join(home, GOOGLE_LOGIN), GOOGLE_LOGIN),
  };
}
