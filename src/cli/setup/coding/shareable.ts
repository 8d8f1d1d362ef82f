/** Turns a client's server into a service that can be committed: with no secret, and no path of this checkout. */
import { homedir } from 'node:os';
import { isAbsolute, relative, resolve, sep } from 'node:path';
import { filledIn, mapTexts, REFERENCE, ROOT_VARIABLE, type Way } from '../../../deployment/variables.ts';
import { absolutePath, isWithin, realPath } from '../../../resolve/paths.ts';
import { portable, portableOrHome } from '../files.ts';
import { type Launch, looksSecret, mapValues, type Strings, variableName } from '../launch.ts';
import { firstFree } from '../project.ts';

const CLIENT_ROOT = /\$\{((CLAUDE|GEMINI)_PROJECT_DIR|PWD|workspaceFolder)(:-[^{}]*)?\}/g;
const ROOT = `\${${ROOT_VARIABLE}}`;
/** A number, a few short words, a media type or a path. Any other value may be a credential, whatever its name. */
const PLAIN = /^(\d{1,5}|[a-z]{1,12}([ ,_/-][a-z]{1,12}){0,3}(-\d)?|(\.{0,2}|~)\/[\w./ -]*|https?:\/\/[\w.:/-]+)?$/i;
const SECRET_NAME = /pass|pwd|pin|salt|(^|_)(pat|sk|pw|code)$/i;

export interface Shareable {
  /** As the configuration will say it. */
  readonly server: Way;
  /** The values that were taken out of it. */
  readonly secrets: Strings;
  /** The variables that it takes from the user's environment. */
  readonly passed: readonly string[];
}

/** Writes `name` for a folder, wherever a text has that as a path or as the start of one. */
function naming(text: string, folder: string, name: string): string {
  if (folder === sep) return text;
  const escaped = [folder, realPath(folder)].map((each) => each.replace(/[^\w/]/g, '\\$&')).join('|');
  return text.replace(new RegExp(`(?<=^|[=:,;"' ]|file://)(${escaped})(?=$|[/:,;"'])`, 'g'), () => name);
}

export function referencesIn(server: Way): string[] {
  const names = new Set<string>();
  mapTexts(server, (text) => {
    for (const [, name] of text.matchAll(REFERENCE)) names.add(name as string);
    return text;
  });
  return [...names];
}

export function shareable(given: Way, name: string, root: string): Shareable {
  const server = mapTexts(given, (text) => text.replace(CLIENT_ROOT, () => root));
  const folder = server.cwd?.includes('${') ? undefined : absolutePath(server.cwd || '.', root);
  const taken = referencesIn(server);
  const secrets: Record<string, string> = {};
  const placed = (text: string) => naming(naming(text, root, ROOT), homedir(), `\${HOME}`);

  /** Variables stay where they are, and each run of text between them that `isSecret` goes. */
  const lifted = (text: string, isSecret: (part: string) => boolean, wanted: string): string => {
    const lift = (part: string) => {
      const variable = variableName(firstFree(wanted, (each) => taken.includes(variableName(each))));
      taken.push(variable);
      secrets[variable] = part;
      return variable;
    };
    return text.replace(
      /\$\{(\w+)(?::-([^{}]*))?\}|(?:(?!\$\{\w+(?::-[^{}]*)?\})[\s\S])+/g,
      (part, variable, fallback) => {
        if (variable === undefined) return isSecret(part) ? `\${${lift(part)}}` : placed(part);
        if (!fallback || !isSecret(fallback)) return part;
        secrets[`${variable}:-`] = fallback;
        return part.replace(/:-.*/s, '}');
      },
    );
  };
  const hasVariable = (text: string) => text.search(REFERENCE) >= 0;
  /** Beside a variable, which is then the credential, such words as `Bearer` and `?key=` are no secret. */
  const holdsSecret = (part: string) => /:\/\/[^/@]*:[^/@]+@|[?&]\w+=[^&]{8}|(?=\w*\d)\w{16}/.test(part);
  const isPath = (text: string) => /^(\.{0,2}|~)\//.test(text);

  const word = (text: string, before: string | undefined, ...place: (string | number)[]): string => {
    const whole = text.replace(REFERENCE, '') === '' || !hasVariable(text);
    const isSecret = (part: string) => (whole ? !isPath(part) && looksSecret(part, before) : holdsSecret(part));
    const isOwnPath = folder && isWithin(root, folder) && isAbsolute(text) && isWithin(root, text) && whole;
    if (isOwnPath) return portable(resolve(text), root, folder);
    return lifted(text, isSecret, variableName(name, ...place));
  };
  const values = (members: Strings | undefined, variableFor: (key: string) => string): Strings | undefined => {
    if (!members || Object.keys(members).length === 0) return undefined;
    return mapValues(members, (text, key) => {
      const whole = text.replace(REFERENCE, '') === '' || !hasVariable(text);
      const isPlain = (part: string) =>
        isPath(part)
          ? PLAIN.test(part) || isWithin(root, part)
          : PLAIN.test(part) && !SECRET_NAME.test(key) && !looksSecret(`${key}=${part}`);
      return lifted(text, (part) => (whole ? !isPlain(part) : holdsSecret(part)), variableFor(key));
    });
  };

  const args = server.args?.map((each, index, all) => word(each, all[index - 1], 'args', index));
  const shared: Way = {
    command: server.command && word(server.command, undefined, 'command'),
    args: args?.length ? args : undefined,
    cwd: folder === undefined ? server.cwd : relative(root, folder) ? portableOrHome(folder, root) : undefined,
    env: values(server.env, (key) => variableName(key)),
    url: server.url && word(server.url, undefined, 'url'),
    headers: values(server.headers, (key) => variableName(name, key)),
  };
  const passed = referencesIn(server).filter((each) => each !== 'HOME');
  return { server: shared, secrets, passed };
}

/** How to start it once, to read its tools. Most servers list them whatever their key is. */
export function launchOf({ server, secrets }: Shareable, root: string): { launch: Launch; lacking: string[] } {
  const lacking = new Set<string>();
  const filled = filledIn(server, { ...secrets, [ROOT_VARIABLE]: root }, (name) => {
    lacking.add(name);
    return 'unset';
  });
  const home = (text: string) => text.replace(REFERENCE, (whole, name) => process.env[name] ?? whole);
  const { cwd, ...way } = mapTexts(filled, home);
  const stated = Object.fromEntries(Object.entries(way).filter(([, value]) => value !== undefined));
  return { launch: { ...stated, cwd: absolutePath(cwd ?? '.', root), variables: {} }, lacking: [...lacking] };
}
