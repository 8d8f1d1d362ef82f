/**
 * A coding agent's set-up is committed, so a clone or a pull can bring any. It starts and grants nothing until the
 * person at this machine has accepted it. What they accepted is kept outside the project, where no clone reaches.
 */
import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { realPath } from '../resolve/paths.ts';
import { type ProcuraError, refusal } from '../util/errors.ts';
import { createOnce, readContent } from '../util/files.ts';
import { git } from '../util/git.ts';
import { digest } from '../util/json.ts';
import { userFolder } from '../util/project.ts';
import { contentMarks } from './code.ts';
import type { Config, Service } from './config/checked.ts';

/** While it exists, a change to the set-up may be an agent's. */
const DOUBT = 'in-doubt';

const idFile = ({ state }: Config): string => join(state, 'id');

const folderOf = (id: unknown): string => join(userFolder(), 'projects', digest(id).slice(-16));

/** Where this user keeps things for this project. Undefined until they have accepted it. */
export function keptFolder(config: Config): string | undefined {
  const id = readContent(idFile(config));
  const folder = typeof id === 'string' ? folderOf(id) : undefined;
  return folder && existsSync(join(folder, 'accepted')) ? folder : undefined;
}

const markAt = (folder: string, mark: unknown): string => join(folder, 'accepted', digest(mark).slice(-32));

/** A checkout keeps its number when it moves, and a new worktree has another. */
const checkoutMark = ({ folder }: Config) => ['checkout', statSync(folder).ino];

const marksOf = (config: Config, service: Service): unknown[] => {
  const { name, command, args, env, cwd, url, api, headers, tls, oauth } = service;
  return command === undefined && url === undefined && api === undefined
    ? []
    : [['service', name, { command, args, env, cwd, url, api, headers, tls, oauth }], ...contentMarks(config, service)];
};

/** Accepts the set-up as it is now. Call it only for a person who has been shown it, or has said `--yes`. */
export function accept(config: Config): void {
  if (!keptFolder(config)) {
    // An id that came with a clone is known to whoever committed it.
    rmSync(idFile(config), { force: true });
    createOnce(idFile(config), randomUUID());
    mkdirSync(join(folderOf(readContent(idFile(config))), 'accepted'), { recursive: true, mode: 0o700 });
  }
  const folder = keptFolder(config) as string;
  const texts = [config.file?.text, typeof config.policy === 'string' ? readContent(config.policy) : undefined];
  texts.push(...config.profiles.map(({ text }) => text));
  const services = [...config.services.values()].flatMap((service) => marksOf(config, service));
  for (const mark of [checkoutMark(config), ...texts.map((text) => ['file', text]), ...services])
    writeFileSync(markAt(folder, mark), '');
  rmSync(join(folder, DOUBT), { force: true });
}

/** From now on, even an edit that looks like the person's own waits for them to accept it. */
export function doubt(config: Config): void {
  const folder = keptFolder(config);
  if (folder) writeFileSync(join(folder, DOUBT), '');
}

/** Whether a file's text was made in this checkout, and not brought by a clone, a pull or a switch. Undefined outside git. */
export function isWrittenHere(path: string): boolean | undefined {
  const file = realPath(path);
  const ask = (...args: string[]) => git(dirname(file), args)?.trim();
  if (ask('rev-parse', '--is-inside-work-tree') !== 'true') return undefined;
  const name = `./${basename(file)}`;
  const blobs = [ask('hash-object', '--', name), ask('hash-object', '--no-filters', '--', name)];
  const commits = ask('log', '--all', '--format=%H', ...blobs.map((blob) => `--find-object=${blob}`), '--', name);
  if (commits === undefined || blobs.includes(undefined)) return false;
  const reflog = ask('log', '--walk-reflogs', '--format=%H %gs', 'HEAD') ?? '';
  // The oldest commit that has the text is the one that brought it.
  const first = commits.split('\n').at(-1);
  return first === '' || reflog.includes(`${first} commit`);
}

function notAccepted(config: Config, what: string): ProcuraError {
  const why = keptFolder(config)
    ? `${what} has changed since it was accepted`
    : `the set-up in ${config.folder} has not been accepted on this machine`;
  return refusal('SETUP_NOT_ACCEPTED', `${why}.\nRead it, and accept it with "procura wrap".`);
}

/** Throws unless the configuration or the policy is accepted with this text. A person's own edit needs no second yes. */
export function requireAcceptedFile(config: Config, { path, text }: { path: string; text: string }): void {
  const folder = keptFolder(config);
  if (folder && existsSync(markAt(folder, ['file', text]))) return;
  const mayBeOwn = folder && existsSync(markAt(folder, checkoutMark(config))) && !existsSync(join(folder, DOUBT));
  if (!mayBeOwn || isWrittenHere(path) === false) throw notAccepted(config, path);
  writeFileSync(markAt(folder, ['file', text]), '');
}

/** Throws unless the configuration may be opened. It names the store, and whatever else is sent to. */
export function requireAccepted(config: Config): void {
  if (!config.hasCodingAgent || !config.file) return;
  for (const file of [config.file, ...config.profiles]) requireAcceptedFile(config, file);
}

/** Throws unless a service may be started or reached. It runs outside any sandbox, so each change needs a yes. */
export function requireAcceptedService(config: Config, { name }: Service): void {
  if (!config.hasCodingAgent || !config.file) return;
  const folder = keptFolder(config);
  const marks = marksOf(config, config.services.get(name) as Service);
  if (!folder || !marks.every((mark) => existsSync(markAt(folder, mark))))
    throw notAccepted(config, `the service ${name}, or code that it runs,`);
}

/** What is still to be accepted, in words. */
export function unaccepted(config: Config): string[] {
  const { policy, services } = config;
  const text = typeof policy === 'string' ? readContent(policy) : undefined;
  const checks = [
    () => requireAccepted(config),
    () => typeof text === 'string' && requireAcceptedFile(config, { path: policy as string, text }),
    ...Array.from(services.values(), (service) => () => requireAcceptedService(config, service)),
  ];
  const problems = checks.flatMap((check) => {
    try {
      check();
      return [];
    } catch (error) {
      return (error as Error).message.split('\n', 1);
    }
  });
  return [...new Set(problems)];
}
