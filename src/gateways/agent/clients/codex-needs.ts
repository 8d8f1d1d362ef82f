/** What Codex needs in the sandbox. */
import { join, resolve } from 'node:path';
import { refusal } from '../../../util/errors.ts';
import { type Json, type JsonObject, listOr, objectOr, valueAt } from '../../../util/json.ts';
import { mainCheckoutOf } from '../../../util/project.ts';
import type { Needs, Surroundings } from '../client.ts';
import { type Access, bedrock, joined } from './clouds.ts';
import { HANDLERS, isOurs, withHandlers } from './hook-entries.ts';
import * as settings from './settings.ts';
import { addresses, merged, settingsIn, takeOption, textOr, without } from './settings.ts';

export const codexFolder = ({ home, env }: Surroundings): string => resolve(env.CODEX_HOME || join(home, '.codex'));

/** The hooks of a file, each with the key under which the user's settings say whether it is trusted. */
const hooksIn = ({ hooks }: JsonObject, file: string): { key: string; event: string; handler: Json }[] =>
  Object.entries(objectOr(hooks)).flatMap(([name, groups]) => {
    const event = name.replace(/\B[A-Z]/g, '_$&').toLowerCase();
    return listOr(groups).flatMap((group, outer) =>
      listOr(objectOr(group).hooks).map((handler, inner) => ({
        key: `${file}:${event}:${outer}:${inner}`,
        event,
        handler,
      })),
    );
  });

export const codexHooksIn = (file: string) => hooksIn(settingsIn(file), file);

const LOCAL_PROVIDERS: JsonObject = { ollama: 'http://localhost:11434', lmstudio: 'http://localhost:1234' };

/** Settings on the command line, such as `-c model_provider=mine`. Only texts matter here. */
const overridesIn = (args: readonly string[]): JsonObject[] =>
  takeOption(args, '-c', '--config').values.map((each) => {
    const [, key = '', value = ''] = /^(.*?)\s*=\s*["']?(.*?)["']?$/s.exec(each) ?? [];
    return objectOr(key.split('.').reduceRight<Json>((inner, name) => ({ [name]: inner }), value));
  });

function accessOf(config: JsonObject, args: readonly string[], where: Surroundings): Access {
  const local = takeOption(args, '--local-provider').values.at(-1) ?? textOr(config.oss_provider) ?? 'ollama';
  const name = settings.hasOption(args, '--oss') ? local : (textOr(config.model_provider) ?? 'openai');
  const provider = objectOr(valueAt(config, ['model_providers', name]));
  const keys = [provider.env_key, ...Object.values(objectOr(provider.env_http_headers))].flatMap(
    (key) => textOr(key) ?? [],
  );
  const own = { hosts: addresses(provider.base_url ?? LOCAL_PROVIDERS[name]), keys };
  const { region, profile } = objectOr(provider.aws);
  if (name.startsWith('amazon-bedrock')) return joined(own, bedrock(where, textOr(region), textOr(profile)));
  if (name !== 'openai' && provider.requires_openai_auth !== true) return joined(own);
  const configured = [config.openai_base_url, config.chatgpt_base_url, where.env.OPENAI_BASE_URL];
  return joined(own, {
    hosts: addresses(...configured, 'https://api.openai.com', 'https://chatgpt.com', 'https://auth.openai.com'),
    keys: ['OPENAI_API_KEY', 'CODEX_API_KEY', 'CODEX_ACCESS_TOKEN'],
  });
}

/**
 * Codex is told to run hooks without its own review, since it would silently skip ours if it came to hash them in
 * another way. So those of the project that the user has not trusted are switched off, and so is its copy of ours.
 */
function hookStateOf(user: JsonObject, folders: readonly string[]): JsonObject {
  const files = folders.flatMap((folder) => ['hooks.json', 'config.toml'].map((name) => join(folder, '.codex', name)));
  const states = files.flatMap(codexHooksIn).map(({ key, handler }) => {
    const { trusted_hash: hash, enabled } = objectOr(valueAt(user, ['hooks', 'state', key]));
    return [key, { enabled: !isOurs(handler) && hash !== undefined && enabled !== false }];
  });
  return Object.fromEntries(states);
}

const QUIET = {
  check_for_update_on_startup: false,
  analytics: { enabled: false },
  feedback: { enabled: false },
  // Plugins and apps are servers that Codex fetches or reaches by itself. A daemon would outlast the run.
  features: { plugins: false, apps: false, daemon_auto_start: false },
};

function copyOf(config: JsonObject): JsonObject {
  const policy = objectOr(config.shell_environment_policy);
  const left = without(
    config,
    'mcp_servers',
    'projects',
    'otel',
    'hooks',
    'sqlite_home',
    'log_dir',
    'default_permissions',
  );
  return { ...left, shell_environment_policy: { ...policy, set: settings.withoutSecrets(objectOr(policy.set), []) } };
}

export function codexNeeds(args: readonly string[], where: Surroundings, home: string): Needs {
  settings.refuseOptions(args, 'Codex', '--ignore-user-config', '--remote', '--cloud');
  const overrides = merged(...overridesIn(args));
  if (takeOption(args, '--disable').values.includes('hooks') || valueAt(overrides, ['features', 'hooks']) === 'false')
    throw refusal(
      'CONFIGURATION_INVALID',
      'With its hooks switched off, Codex would not call Procura. Leave that out.',
    );
  const folder = codexFolder(where);
  const user = settingsIn(join(folder, 'config.toml'));
  const profiles = takeOption(args, '-p', '--profile')
    .values.filter((name) => /^[\w-]+$/.test(name))
    .map((name) => ({ name: `${name}.config.toml`, config: settingsIn(join(folder, `${name}.config.toml`)) }));
  const access = accessOf(merged(user, ...profiles.map(({ config }) => config), overrides), args, where);
  const folders = [...new Set([where.root, mainCheckoutOf(where.root) ?? where.root])];
  const config = merged(copyOf(user), QUIET, {
    cli_auth_credentials_store: 'file',
    projects: Object.fromEntries(folders.map((each) => [each, { trust_level: 'trusted' }])),
    hooks: { ...without(user.hooks, 'state'), state: hookStateOf(user, folders) },
  });
  const hooks = { hooks: withHandlers(settingsIn(join(folder, 'hooks.json')).hooks, HANDLERS.codex) };
  const ours = hooksIn(hooks, join(home, '.codex/hooks.json')).filter(({ handler }) => isOurs(handler));
  const pinned = Object.fromEntries(ours.map(({ key }) => [key, { enabled: true }]));
  const { values: modes, rest } = takeOption(args, '-s', '--sandbox');
  if (modes.includes('read-only'))
    throw refusal(
      'CONFIGURATION_INVALID',
      "Codex's own sandbox cannot start inside Procura's. Leave out --sandbox, and deny writes in the policy.",
    );
  const isHeadless = ['exec', 'e', 'review'].some((word) => settings.optionsIn(args).includes(word));
  const isUnconfined = settings.hasOption(args, '--dangerously-bypass-approvals-and-sandbox', '--yolo');
  return {
    hosts: access.hosts,
    // Its screen shows an announcement from there.
    needless: isHeadless ? [] : addresses('https://raw.githubusercontent.com'),
    keys: access.keys,
    // Codex makes no `apply_patch` program if its own folder lies in the temporary one.
    env: { ...access.env, CODEX_HOME: undefined, CODEX_SQLITE_HOME: undefined, TMPDIR: join(home, 'tmp') },
    sources: { '.codex': folder },
    shown: [
      '.agents',
      ...['AGENTS.md', 'AGENTS.override.md', 'prompts', 'rules', 'agents'].map((name) => `.codex/${name}`),
    ],
    files: [
      ...access.files,
      { path: 'tmp/.keep', text: '' },
      // Codex saves the choice of a model here. What must hold is on its command line too.
      { path: '.codex/config.toml', text: settings.asToml(config) },
      { path: '.codex/hooks.json', text: settings.asJson(hooks), fixed: true },
      ...profiles.map((each) => ({
        path: `.codex/${each.name}`,
        text: settings.asToml(copyOf(each.config)),
        fixed: true,
      })),
    ],
    logins: ['.codex/auth.json'],
    kept: ['.codex/sessions', '.codex/memories'],
    args: [
      ...[
        '--enable',
        'hooks',
        '--dangerously-bypass-hook-trust',
        '--config',
        `hooks.state=${settings.tomlValue(pinned)}`,
      ],
      ...(isUnconfined ? [] : ['--sandbox', 'danger-full-access']),
      ...rest.filter((arg) => arg !== '--dangerously-bypass-hook-trust'),
    ],
    isHeadless,
  };
}
