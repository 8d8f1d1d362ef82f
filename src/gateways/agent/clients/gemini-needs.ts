/** What Gemini CLI needs in the sandbox. */
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parseEnv } from 'node:util';
import { refusal } from '../../../util/errors.ts';
import { readText } from '../../../util/files.ts';
import { type JsonObject, listOr, objectOr, valueAt } from '../../../util/json.ts';
import type { Needs, Surroundings } from '../client.ts';
import { type Access, joined, vertex } from './clouds.ts';
import { HANDLERS, isOurs, withHandlers } from './hook-entries.ts';
import { addresses, asJson, hasOption, isOn, merged, settingsIn, without, withoutSecrets } from './settings.ts';

export const geminiFolder = ({ home, env }: Surroundings): string => resolve(env.GEMINI_CLI_HOME || home, '.gemini');

export function switchesGeminiHooksOff(settings: JsonObject): boolean {
  const { enabled, disabled } = objectOr(settings.hooksConfig);
  return enabled === false || listOr(disabled).some((command) => isOurs({ command }));
}

/** Gemini CLI reads its own variables from a file of the user's too. */
function storedVariables(where: Surroundings): Record<string, string> {
  const file = [join(geminiFolder(where), '.env'), join(where.home, '.env')].find((each) => existsSync(each));
  const all = Object.entries(file ? (parseEnv(readText(file)) as Record<string, string>) : {});
  return Object.fromEntries(all.filter(([name]) => /^(GEMINI|GOOGLE)_/.test(name) && where.env[name] === undefined));
}

const GOOGLE_LOGIN = ['cloudcode-pa', 'oauth2', 'www'].map((name) => `https://${name}.googleapis.com`);

function accessOf(user: JsonObject, where: Surroundings): Access {
  const { env } = where;
  const type = valueAt(user, ['security', 'auth', 'selectedType']);
  const own = {
    hosts: addresses(env.GOOGLE_GEMINI_BASE_URL, env.GOOGLE_VERTEX_BASE_URL, env.CODE_ASSIST_ENDPOINT),
    keys: ['GEMINI_API_KEY', 'GOOGLE_API_KEY', 'GEMINI_API_KEY_AUTH_MECHANISM', 'GEMINI_CLI_CUSTOM_HEADERS'],
  };
  if (type === 'vertex-ai' || isOn(env.GOOGLE_GENAI_USE_VERTEXAI))
    return joined(own, vertex(where, env.GOOGLE_CLOUD_LOCATION));
  const logsIn = type === 'oauth-personal' || !env.GEMINI_API_KEY;
  return joined(own, {
    hosts: addresses('https://generativelanguage.googleapis.com', ...(logsIn ? GOOGLE_LOGIN : [])),
  });
}

const IMPOSED = {
  hooksConfig: { enabled: true, disabled: [] },
  general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
  privacy: { usageStatisticsEnabled: false },
  telemetry: { enabled: false },
  tools: { sandbox: false },
  security: { toolSandboxing: false },
};

export function geminiNeeds(args: readonly string[], where: Surroundings): Needs {
  // Only a file that root owns comes before the project's settings.
  const project = join(where.root, '.gemini/settings.json');
  if (switchesGeminiHooksOff(settingsIn(project)))
    throw refusal('CONFIGURATION_INVALID', `${project} switches Procura's hooks off. Remove "hooksConfig" from it.`);
  const folder = geminiFolder(where);
  const user = settingsIn(join(folder, 'settings.json'));
  const stored = storedVariables(where);
  const access = accessOf(user, { ...where, env: { ...where.env, ...stored } });
  // Gemini CLI runs equal hooks once. These hold in a subfolder too, where it does not read the project's.
  const copy = merged(without(user, 'mcpServers'), IMPOSED, { hooks: withHandlers(user.hooks, HANDLERS.gemini) });
  return {
    hosts: access.hosts,
    keys: access.keys,
    // In a folder that it does not trust, it calls no hook.
    env: {
      ...withoutSecrets(stored, access.keys),
      ...access.env,
      GEMINI_CLI_HOME: undefined,
      GEMINI_SANDBOX: 'false',
      GEMINI_CLI_TRUST_WORKSPACE: 'true',
    },
    sources: { '.gemini': folder },
    shown: [
      '.agents',
      ...['GEMINI.md', 'commands', 'skills', 'agents', 'policies', 'hooks'].map((name) => `.gemini/${name}`),
    ],
    files: [
      ...access.files,
      // It saves the choice of a login here, and reads its hooks only as it starts.
      { path: '.gemini/settings.json', text: asJson(copy) },
      ...['state.json', 'google_accounts.json']
        .filter((name) => existsSync(join(folder, name)))
        .map((name) => ({ path: `.gemini/${name}`, text: readText(join(folder, name)) })),
    ],
    logins: ['.gemini/oauth_creds.json'],
    kept: ['.gemini/tmp'],
    args,
    isHeadless: hasOption(args, '-p', '--prompt'),
  };
}
