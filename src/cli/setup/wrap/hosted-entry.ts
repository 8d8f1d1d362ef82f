/** How a client's entry reaches a hosted server: by its URL or through mcp-remote, and with what OAuth client. */
import { homedir } from 'node:os';
import { resolve } from 'node:path';
import type { JSONPath } from 'jsonc-parser';
import type { ServerSpec } from '../../../deployment/variables.ts';
import { readContent } from '../../../util/files.ts';
import { isObject, type Json, type JsonObject, listOr, objectOr } from '../../../util/json.ts';

export interface Hosted {
  readonly way: Pick<ServerSpec, 'headers' | 'transport' | 'oauth'> & { readonly url: string };
  /** Where the entry states a value whole, by `url`, `client_id`, `client_secret` or `header NAME`. */
  readonly places: ReadonlyMap<string, JSONPath>;
  /** The arguments that hold a value among other text. */
  readonly carriers: readonly JSONPath[];
}

const BRIDGE = /(^|[\\/])mcp-remote(@[^\\/]*|\.cmd|[\\/]dist[\\/]proxy\.js)?$/;
const LAUNCHER = /(^|[\\/])(npx|pnpx|bunx|npm|pnpm|yarn|bun|node|cmd)(\.\w+)?$|^(exec|dlx|x|\/c|-.*)$/;
const BRIDGE_FLAGS = /^--(debug|silent|allow-http|enable-proxy)$/;
const BRIDGE_OPTIONS = /^--(header|transport|host|callback-port|auth-timeout|static-oauth-client-(info|metadata))$/;
const ON_LOOPBACK = /^http:\/\/(localhost|127\.0\.0\.1|\[::1\])(:\d{1,5})?(\/[^\s?#]*)?$/;

const textOf = (value: Json | undefined): string | undefined =>
  (typeof value === 'string' && value !== '') || typeof value === 'number' ? String(value) : undefined;

/** Clients name the same settings in many ways: `clientId`, `client_id` and `CLIENT_ID`. */
const keyIn = (settings: JsonObject, name: string): string =>
  Object.keys(settings).find((key) => key.toLowerCase().replaceAll('_', '') === name) ?? name;

function oauthOf(settings: JsonObject): ServerSpec['oauth'] {
  const get = (name: string) => settings[keyIn(settings, name)];
  const scopes = [get('scopes') ?? get('scope') ?? []].flat().flatMap((each) => String(each).match(/\S+/g) ?? []);
  const port = textOf(get('callbackport'));
  const redirect = textOf(get('redirecturi')) ?? (port && `http://localhost:${port}/callback`);
  const metadataUrl = textOf(get('authservermetadataurl'));
  const stated = Object.entries({
    client_id: textOf(get('clientid')),
    client_secret: textOf(get('clientsecret')),
    scopes: scopes.length > 0 ? scopes : undefined,
    redirect_uri: redirect && ON_LOOPBACK.test(redirect) ? redirect : undefined,
    issuer: textOf(get('issuer')) ?? metadataUrl?.replace(/\/\.well-known\/[\w-]+/, ''),
  }).filter(([, value]) => value !== undefined);
  return stated.length > 0 ? Object.fromEntries(stated) : true;
}

function byUrl({ url, type, headers, ...value }: JsonObject): Hosted {
  const key = isObject(value.auth) ? 'auth' : 'oauth';
  const settings = objectOr(value[key]);
  const isOn = Boolean(value[key]) && settings.enabled !== false;
  const given = Object.entries(objectOr(headers)).filter(([, each]) => each !== null);
  return {
    way: {
      url: String(url),
      headers: Object.fromEntries(given.map(([name, each]) => [name, String(each)])),
      ...(/^sse$/i.test(String(type)) && { transport: 'sse' }),
      ...((isOn || value.oauth === false) && { oauth: isOn && oauthOf(settings) }),
    },
    places: new Map<string, JSONPath>([
      ['url', ['url']],
      ['client_id', [key, keyIn(settings, 'clientid')]],
      ['client_secret', [key, keyIn(settings, 'clientsecret')]],
      ...given.map(([name]): [string, JSONPath] => [`header ${name}`, ['headers', name]]),
    ]),
    carriers: [],
  };
}

/** JSON, or `@` and the file that has it. */
function documentIn(word: string, folder: string): JsonObject | undefined {
  const text = word.startsWith('@') ? readContent(resolve(folder, word.slice(1).replace(/^~/, homedir()))) : word;
  try {
    return objectOr(JSON.parse(text as string));
  } catch {
    return undefined;
  }
}

/** Undefined if the bridge is told more than a service can say. It is then started like any other command. */
function byBridge({ command, args, env }: JsonObject, folder: string): Hosted | undefined {
  const words = [command, ...listOr(args)].map(String);
  const at = words.findIndex((word, index) => BRIDGE.test(word) && !/^(-p|--package)$/.test(words[index - 1] ?? ''));
  const isStartedHere = words.slice(0, at).every((word) => LAUNCHER.test(word) || BRIDGE.test(word));
  if (at < 0 || !isStartedHere || objectOr(env).NODE_EXTRA_CA_CERTS) return undefined;
  const headers: Record<string, string> = {};
  const options: Record<string, string | undefined> = {};
  const [operands, carriers]: [number[], JSONPath[]] = [[], []];
  let client: JsonObject = {};
  for (let index = at + 1; index < words.length; index++) {
    const word = words[index] as string;
    if (BRIDGE_FLAGS.test(word)) continue;
    if (!word.startsWith('-')) operands.push(index);
    else if (!BRIDGE_OPTIONS.test(word)) return undefined;
    else if (word === '--header' || word.startsWith('--static')) {
      const value = words[++index] ?? '';
      const [, name, text = ''] = /^([\w-]+):\s*(.*)$/s.exec(value) ?? [];
      const document = word === '--header' ? undefined : documentIn(value, folder);
      if (document) client = { ...client, ...document };
      else if (word === '--header' && name) headers[name] = text;
      else return undefined;
      carriers.push(['args', index - 1]);
    } else options[word] = words[++index];
  }
  const [url = '', port = options['--callback-port']] = operands.map((index) => words[index]);
  // With a credential of its own the bridge logs nobody in, and holds no token that Procura should hold.
  const hasCredential = Object.keys(headers).some((name) => /^authorization$/i.test(name));
  if (!/^(https?:\/\/|\$\{)/.test(url) || operands.length > 2 || hasCredential) return undefined;
  const redirect_uri = port && client.client_id && `http://${options['--host'] ?? 'localhost'}:${port}/oauth/callback`;
  return {
    way: {
      url,
      headers,
      ...(options['--transport'] === 'sse-only' && { transport: 'sse' }),
      ...(Object.keys(client).length > 0 && { oauth: oauthOf({ ...client, redirect_uri: redirect_uri ?? null }) }),
    },
    places: new Map([['url', ['args', (operands[0] as number) - 1]]]),
    carriers,
  };
}

/** Undefined for a server that runs here. Relative paths start at `folder`. */
export const hostedOf = (value: JsonObject, folder: string): Hosted | undefined =>
  typeof value.command === 'string' ? byBridge(value, folder) : byUrl(value);
