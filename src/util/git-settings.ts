/** Git's settings, as lists that can be filtered and written out again. */
import { git } from './git.ts';

export type Setting = readonly [key: string, value: string];

const parsed = (entry: string): Setting => {
  const end = entry.indexOf('\n');
  return end < 0 ? [entry, 'true'] : [entry.slice(0, end), entry.slice(end + 1)];
};

/** Those of one scope that apply in a folder, with those of the files that they include. */
export function settingsIn(folder: string, scope: 'system' | 'global' | 'local'): Setting[] {
  const fields = git(folder, ['config', '--list', '--show-scope', '-z'])?.split('\0') ?? [];
  const settings = fields.flatMap((field, index) =>
    index % 2 === 1 && fields[index - 1] === scope ? [parsed(field)] : [],
  );
  return settings.filter(([key]) => !/^include(if)?\./.test(key));
}

export const settingsOfText = (text: string): Setting[] | undefined =>
  git('/', ['config', '--file', '-', '--list', '-z'], text)?.split('\0').filter(Boolean).map(parsed);

const quoted = (text: string): string => `"${text.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n')}"`;

export const textOfSettings = (settings: readonly Setting[]): string =>
  settings
    .map(([key, value]) => {
      const [, section, subsection, name] = /^([^.]+)(?:\.(.*))?\.([^.]+)$/s.exec(key) ?? [];
      return `[${section}${subsection === undefined ? '' : ` ${quoted(subsection)}`}]\n\t${name} = ${quoted(value)}\n`;
    })
    .join('');

const INERT =
  /^(core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|autocrlf|eol|sparsecheckout\w*)|extensions\.(objectformat|refstorage|partialclone)|remote\.(pushdefault|.+\.(url|pushurl|fetch|push|mirror|tagopt|prune|promisor|partialclonefilter|gh-resolved))|branch\..+|push\.(default|autosetupremote|followtags)|pull\.(rebase|ff)|fetch\.prune|user\.(name|email)|lfs\.repositoryformatversion)$/s;

/** Whether a setting is known to name no program, and no other file of settings. */
export const isInert = ([key, value]: Setting): boolean => INERT.test(key) && !/^\w+::/.test(value);

export const holdsCredential = ([key, value]: Setting): boolean =>
  /^credential\.|\.(extraheader|cookiefile|sslkey)$|token|passw|pass$|secret/i.test(key) ||
  /:\/\/[^/\s]*:[^/\s]*@|https?:\/\/[^/\s]{20,}@/.test(`${key} ${value}`);

/** git's `store` helper rewrites its file after each login, and reports as fatal that it cannot. So it is only asked. */
export function helpersThatOnlyRead(settings: readonly Setting[]): Setting[] {
  const helpers = settings.filter(([key]) => /^credential\.(.*\.)?helper$/.test(key));
  const reading = (helper: string) =>
    /^store( |$)/.test(helper) ? `!f() { [ "$1" != get ] || git credential-${helper} get; }; f` : helper;
  // An empty value clears the list so far.
  return [['credential.helper', ''], ...helpers.map(([key, helper]): Setting => [key, reading(helper)])];
}
