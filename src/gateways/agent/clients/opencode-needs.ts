/** What opencode needs in the sandbox. */
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { readText } from '../../../util/files.ts';
import { type JsonObject, listOr, mapTexts, objectOr, parseJson, valueAt } from '../../../util/json.ts';
import type { Needs, Surroundings } from '../client.ts';
import { type Access, bedrock, joined, vertex } from './clouds.ts';
import { PLUGIN } from './opencode-plugin.ts';
import * as settings from './settings.ts';
import { addresses, asJson, merged, settingsIn, textOr, without } from './settings.ts';

const FOLDERS = {
  XDG_CONFIG_HOME: '.config',
  XDG_DATA_HOME: '.local/share',
  XDG_STATE_HOME: '.local/state',
  XDG_CACHE_HOME: '.cache',
};

export const opencodeFolder = ({ home, env }: Surroundings, variable: keyof typeof FOLDERS): string =>
  resolve(env[variable] || join(home, FOLDERS[variable]), 'opencode');

export const opencodeSettingsIn = (folder: string): JsonObject =>
  merged(...['opencode.json', 'opencode.jsonc'].map((name) => settingsIn(join(folder, name))));

export function opencodeUserSettings(where: Surroundings): JsonObject {
  const folder = opencodeFolder(where, 'XDG_CONFIG_HOME');
  const { OPENCODE_CONFIG: file, OPENCODE_CONFIG_DIR: extra, OPENCODE_CONFIG_CONTENT: content } = where.env;
  return merged(
    settingsIn(join(folder, 'config.json')),
    opencodeSettingsIn(folder),
    file && settingsIn(resolve(file)),
    extra && opencodeSettingsIn(resolve(extra)),
    content && parseJson(content, 64),
  );
}

/** The providers whose address is in their package, and so not in opencode's list of models. */
const PROVIDERS: Readonly<Record<string, { readonly key: string; readonly hosts: readonly string[] }>> = {
  anthropic: { key: 'ANTHROPIC_API_KEY', hosts: ['api.anthropic.com'] },
  openai: { key: 'OPENAI_API_KEY', hosts: ['api.openai.com', 'chatgpt.com', 'auth.openai.com'] },
  google: { key: 'GOOGLE_GENERATIVE_AI_API_KEY', hosts: ['generativelanguage.googleapis.com'] },
  opencode: { key: 'OPENCODE_API_KEY', hosts: ['opencode.ai'] },
  openrouter: { key: 'OPENROUTER_API_KEY', hosts: ['openrouter.ai'] },
  groq: { key: 'GROQ_API_KEY', hosts: ['api.groq.com'] },
  mistral: { key: 'MISTRAL_API_KEY', hosts: ['api.mistral.ai'] },
  xai: { key: 'XAI_API_KEY', hosts: ['api.x.ai'] },
};

/** A provider is in use if the user has set it up, logged in to it or chosen a model of it, or has one of the keys above. */
function accessOf(user: JsonObject, args: readonly string[], where: Surroundings): Access {
  const { env } = where;
  const listed = settingsIn(join(opencodeFolder(where, 'XDG_CACHE_HOME'), 'models.json'));
  const models = [user.model, user.small_model, ...settings.takeOption(args, '-m', '--model').values];
  const names = new Set([
    ...Object.keys(objectOr(user.provider)),
    ...Object.keys(settingsIn(join(opencodeFolder(where, 'XDG_DATA_HOME'), 'auth.json'))),
    ...models.flatMap((model) => textOr(model)?.split('/', 1) ?? []),
    ...Object.keys(PROVIDERS).filter((name) => env[PROVIDERS[name]?.key ?? '']),
  ]);
  const parts = [...(names.size > 0 ? names : ['opencode'])].flatMap((name): Partial<Access>[] => {
    const given = merged(listed[name], valueAt(user, ['provider', name]));
    const options = objectOr(given.options);
    if (name === 'amazon-bedrock') return [bedrock(where, textOr(options.region), textOr(options.profile))];
    if (name.startsWith('google-vertex'))
      return [vertex(where, textOr(options.location) ?? env.GOOGLE_CLOUD_LOCATION ?? env.VERTEX_LOCATION)];
    const known = PROVIDERS[name];
    const url = textOr(options.baseURL) ?? env[`${name.toUpperCase()}_BASE_URL`] ?? textOr(given.api);
    const filled = url?.replace(/\{env:(\w+)\}/g, (_, variable) => env[variable] ?? '');
    const named = Array.from(JSON.stringify(options).matchAll(/\{env:(\w+)\}/g), ([, variable]) => variable);
    // GitHub's token can do far more than reach a model, and a login to Copilot does not need it.
    const keys = [known?.key, ...named, ...listOr(given.env).filter((key) => key !== 'GITHUB_TOKEN')];
    const hosts = addresses(filled, ...(known?.hosts?.map((host) => `https://${host}`) ?? []));
    return [{ hosts, keys: keys.flatMap((key) => textOr(key) ?? []) }];
  });
  return joined(...parts);
}

/** `{file:…}` in a setting stands for a file's text, such as a key's, which is not there in the sandbox. */
function withFilesRead(user: JsonObject, where: Surroundings): JsonObject {
  const fill = (whole: string, given: string) => {
    const file = resolve(opencodeFolder(where, 'XDG_CONFIG_HOME'), given.replace(/^~(?=\/)/, where.home));
    return existsSync(file) ? readText(file).trim() : whole;
  };
  return objectOr(mapTexts(user, (text) => text.replace(/\{file:([^}]+)\}/g, fill)));
}

const UNSET = [
  ...Object.keys(FOLDERS),
  ...['CONFIG', 'CONFIG_DIR', 'CONFIG_CONTENT', 'PURE', 'DB'].map((name) => `OPENCODE_${name}`),
];
const DISABLED = ['AUTOUPDATE', 'MODELS_FETCH', 'LSP_DOWNLOAD'].map((name) => `OPENCODE_DISABLE_${name}`);
const SHOWN = ['AGENTS.md', 'tui.json', 'agent', 'agents', 'command', 'commands', 'skill', 'skills', 'themes'];

/** Unless its lockfile has this, opencode fetches its package for writers of plugins before it starts. Ours needs none. */
const NOTHING_TO_INSTALL = asJson({ packages: { '': { dependencies: { '@opencode-ai/plugin': '*' } } } });

export function opencodeNeeds(args: readonly string[], where: Surroundings, home: string): Needs {
  settings.refuseOptions(args, 'opencode', '--pure', '--attach');
  const user = withFilesRead(without(opencodeUserSettings(where), 'mcp'), where);
  const access = accessOf(user, args, where);
  const variables = Object.keys(FOLDERS) as (keyof typeof FOLDERS)[];
  return {
    hosts: access.hosts,
    keys: access.keys,
    env: {
      ...access.env,
      ...Object.fromEntries([...UNSET.map((name) => [name, undefined]), ...DISABLED.map((name) => [name, '1'])]),
      OPENCODE_DB: join(home, '.local/share/opencode/sessions/opencode.db'),
    },
    sources: Object.fromEntries(variables.map((name) => [`${FOLDERS[name]}/opencode`, opencodeFolder(where, name)])),
    shown: ['.agents', '.cache/opencode/models.json', ...SHOWN.map((name) => `.config/opencode/${name}`)],
    files: [
      ...access.files,
      { path: '.config/opencode/opencode.json', text: asJson({ ...user, autoupdate: false }) },
      { path: '.config/opencode/plugins/procura.js', text: PLUGIN, fixed: true },
      { path: '.config/opencode/package-lock.json', text: NOTHING_TO_INSTALL },
      { path: '.config/opencode/node_modules/.keep', text: '' },
      ...['model.json', 'kv.json']
        .filter((name) => existsSync(join(opencodeFolder(where, 'XDG_STATE_HOME'), name)))
        .map((name) => ({
          path: `.local/state/opencode/${name}`,
          text: readText(join(opencodeFolder(where, 'XDG_STATE_HOME'), name)),
        })),
    ],
    logins: ['.local/share/opencode/auth.json'],
    kept: ['.local/share/opencode/sessions'],
    args,
    isHeadless: settings.optionsIn(args).includes('run'),
  };
}
