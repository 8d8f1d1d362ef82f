/** Turns a client's server into a service that can be committed: with no secret, and no path of this checkout. */
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { relative, sep } from 'node:path';
import {
  filledIn,
  mapClient,
  mapServerTexts,
  REFERENCE,
  ROOT_VARIABLE,
  type ServerSpec,
} from '../../../deployment/variables.ts';
import { absolutePath, realPath } from '../../../resolve/paths.ts';
import { stemOf } from '../../../util/launchers.ts';
import { isSecretName, maskedCommand } from '../../../util/secrets.ts';
import { portableOrHome } from '../files.ts';
import { type Launch, looksSecret, mapValues, portableWords, type Strings, variableName } from '../launch.ts';
import { firstFree } from '../project.ts';

const CLIENT_ROOT = /\$\{((CLAUDE|GEMINI)_PROJECT_DIR|PWD|workspaceFolder)(:-[^{}]*)?\}/g;
/** A variable with its name and fallback, or the text up to the next one. */
const PART = new RegExp(`${REFERENCE.source}|(?:(?!${REFERENCE.source})[^])+`, 'g');
const CREDENTIAL_WORD = /secret|pass(w|$|_)|cred|private|(^|_)(sk|pw|pin|code)$/i;

export interface Shareable {
  /** As the configuration will say it. */
  readonly server: ServerSpec;
  /** The values that were taken out of it. */
  readonly secrets: Strings;
  /** The variables that it takes from the user's environment. */
  readonly passed: readonly string[];
}

export function referencesIn(server: ServerSpec): string[] {
  const names = new Set<string>();
  mapServerTexts(server, (text) => {
    for (const [, name] of text.matchAll(REFERENCE)) names.add(name as string);
    return text;
  });
  return [...names];
}

/** A key in base64 can begin with a slash too. */
const isPath = (text: string): boolean =>
  /^(\.{1,2}|~)(\/|$)/.test(text) || (text.startsWith('/') && existsSync(text.split('/', 2).join('/')));

const isRandom = (run: string): boolean => !/^([A-Z]?[a-z]{1,14}|[A-Z]{1,14}|\d{1,5}|.{1,4})$/.test(run);

/** A variable's name need not say what it holds, so only words, numbers, paths and plain addresses stay. */
function isSecretValue(key: string, text: string): boolean {
  if (isPath(text) || /^(true|false|)$/i.test(text)) return false;
  if (isSecretName(variableName(key)) || CREDENTIAL_WORD.test(key) || looksSecret(`${key}=${text}`)) return true;
  return /[^\w ./:,=@*-]|secret|passw/i.test(text) || (text.match(/[a-z\d]+/gi) ?? []).some(isRandom);
}

const isSecretWord = (text: string, before: string | undefined): boolean =>
  !isPath(text) && (looksSecret(text, before) || maskedCommand(text) !== text);

/** Beside a variable, which is then the credential, such words as `Bearer` and `?key=` are none. */
const isSecretBeside = (text: string): boolean =>
  maskedCommand(text) !== text || /[?&]\w+=[^&]{8}|(?=\w{0,64}\d)\w{16}/.test(text);

/** Writes a variable for a folder, wherever a text has that as a path or as the start of one. */
function naming(text: string, folder: string, variable: string): string {
  if (folder === sep) return text;
  const escaped = [folder, realPath(folder)].map((each) => each.replace(/[^\w/]/g, '\\$&')).join('|');
  return text.replace(new RegExp(`(?<=^|[=:,;"' ]|file://)(${escaped})(?=$|[/:,;"' ])`, 'g'), () => `\${${variable}}`);
}

/** A server gets only the variables that its service names, so those that its command line asks for are added. */
function withAskedFor(server: ServerSpec): ServerSpec {
  const { command = '', args = [], env } = server;
  const program = stemOf(command);
  const asked = args.flatMap((word, index) => {
    const before = args[index - 1] ?? '';
    if (/^(docker|podman|nerdctl)$/.test(program))
      return /^(?:-e |--env[ =])([A-Za-z_]\w*)$/.exec(word.startsWith('-') ? word : `${before} ${word}`)?.[1] ?? [];
    const isScript = /^(ba|z|da)?sh$/.test(program) && /^-\w*c$/.test(before);
    return isScript ? (word.match(/(?<=\$)(?!(HOME|PATH|PWD|USER)\b)[A-Z][A-Z\d_]*/g) ?? []) : [];
  });
  return { ...server, env: { ...Object.fromEntries(asked.map((name) => [name, `\${${name}:-}`])), ...env } };
}

export function shareable(given: ServerSpec, name: string, root: string): Shareable {
  const stated = given.env ?? {};
  // Some programs fill in their own arguments from the entry's env, as mcp-remote does.
  const fromEntry = (whole: string, variable: string) =>
    Object.hasOwn(stated, variable) && stated[variable]?.includes('${') ? (stated[variable] as string) : whole;
  const args = given.args?.map((word) => word.replace(/\$\{(\w+)\}/g, fromEntry));
  const headers = given.headers && mapValues(given.headers, (text) => text.replace(/\$\{(\w+)\}/g, fromEntry));
  const server = mapServerTexts(
    withAskedFor({ ...given, args, headers, env: given.command ? given.env : undefined }),
    (text) => text.replace(CLIENT_ROOT, () => root),
  );
  const named = referencesIn(server);
  const isOwn = (variable: string) => Object.hasOwn(stated, variable) && !stated[variable]?.includes('${');
  const passed = named.filter((variable) => !isOwn(variable));
  const secrets: Record<string, string> = {};

  const lift = (text: string, wanted: string): string => {
    const isTaken = (each: string) => passed.includes(variableName(each)) || Object.hasOwn(secrets, variableName(each));
    const variable = variableName(firstFree(wanted, isTaken));
    secrets[variable] = text;
    return `\${${variable}}`;
  };
  for (const variable of named.filter(isOwn)) secrets[variable] = stated[variable] as string;

  /** Variables stay where they are, and each secret between them goes. */
  const cleared = (text: string, isSecret: (whole: string) => boolean, wanted: string): string =>
    text.replace(PART, (part, variable: string | undefined, fallback: string | undefined) => {
      if (variable === undefined) {
        if (part === text ? isSecret(part) : isSecretBeside(part)) return lift(part, wanted);
        return naming(naming(part, root, ROOT_VARIABLE), homedir(), 'HOME');
      }
      if (!fallback || !isSecretValue(variable, fallback)) return part;
      secrets[`${variable}:-`] = fallback;
      return `\${${variable}}`;
    });
  const word = (text: string, before: string | undefined, ...place: (string | number)[]) =>
    cleared(text, (whole) => isSecretWord(whole, before), variableName(name, ...place));
  const values = (members: Strings = {}, ...prefix: string[]): Strings | undefined =>
    Object.keys(members).length === 0
      ? undefined
      : mapValues(members, (text, key) =>
          prefix.length === 0 && named.includes(key) && isOwn(key)
            ? `\${${key}}`
            : cleared(text, (whole) => isSecretValue(key, whole), variableName(...prefix, key)),
        );

  if (server.command === undefined) {
    const { transport, oauth } = server;
    const client = (text: string, key: string) => cleared(text, () => key === 'client_secret', variableName(name, key));
    const remote = {
      url: word(server.url ?? '', undefined, 'url'),
      headers: values(server.headers, name),
      ...(transport && { transport }),
      ...(oauth !== undefined && { oauth: mapClient(oauth, client) }),
    };
    return { server: remote, secrets, passed };
  }
  const folder = server.cwd?.includes('${') ? undefined : absolutePath(server.cwd || '.', root);
  const line = [server.command, ...(server.args ?? [])];
  const [command = '', ...words] = folder ? portableWords(line, folder, root) : line;
  const local = {
    command: word(command, undefined, 'command'),
    args: words.length > 0 ? words.map((each, index) => word(each, words[index - 1], 'args', index)) : undefined,
    cwd: folder === undefined ? server.cwd : relative(root, folder) ? portableOrHome(folder, root) : undefined,
    env: values(server.env),
  };
  return { server: local, secrets, passed };
}

/** How to start it once, to read its tools. Most servers list them whatever their key is. */
export function launchOf({ server, secrets }: Shareable, root: string): { launch: Launch; lacking: string[] } {
  const lacking = new Set<string>();
  const filled = filledIn(server, { ...secrets, [ROOT_VARIABLE]: root }, (name) => {
    lacking.add(name);
    return 'unset';
  });
  const { cwd, ...way } = mapServerTexts(filled, (text) =>
    text.replace(REFERENCE, (whole, name) => process.env[name] ?? whole),
  );
  const stated = Object.fromEntries(Object.entries(way).filter(([, value]) => value !== undefined));
  return { launch: { ...stated, cwd: absolutePath(cwd ?? '.', root), variables: {} }, lacking: [...lacking] };
}
