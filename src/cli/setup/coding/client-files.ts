/** Changes a client's files, and keeps under `state` what each one was. Those copies can hold secrets. */
import { hash } from 'node:crypto';
import { existsSync, readdirSync, rmdirSync, rmSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import * as z from 'zod';
import { storedSecrets } from '../../../deployment/variables.ts';
import { isWithin, realPath } from '../../../resolve/paths.ts';
import { conform } from '../../../util/document.ts';
import { fileSource } from '../../../util/files.ts';
import { foldersUpFrom, mainCheckoutOf } from '../../../util/project.ts';
import { invalid, unlessBroken, writeWhole } from '../files.ts';
import { textAt } from './entries.ts';

const MAX_RECORD_BYTES = 256 * 1024 * 1024;

const record = z.object({
  /** Absent if there was no such file. */
  before: z.string().optional(),
  after: z.string(),
  /** The folders that were made for it. */
  folders: z.array(z.string()),
  /** The stored secrets of its services at that time. */
  secrets: z.record(z.string(), z.record(z.string(), z.string())),
});

export type Original = z.output<typeof record>;

/** A project's folder, and its state's. */
export interface ProjectFolders {
  readonly root: string;
  readonly state: string;
}

export interface Edit {
  /** From the project's folder. */
  readonly path: string;
  readonly from: string | undefined;
  readonly to: string | undefined;
}

const recordOf = ({ state }: ProjectFolders, path: string): string =>
  join(state, 'clients', `${hash('sha256', path)}.json`);

export function originalOf(site: ProjectFolders, path: string): Original | undefined {
  const file = recordOf(site, path);
  if (!existsSync(file)) return undefined;
  const original = conform(
    fileSource(file, 'CONFIGURATION_INVALID', MAX_RECORD_BYTES),
    record,
    'CONFIGURATION_INVALID',
  );
  // A secret that was replaced since goes back as it is now.
  const replaced = Object.entries(original.secrets).flatMap(([service, secrets]) => {
    const now = unlessBroken(() => storedSecrets(site, service)) ?? {};
    return Object.entries(secrets).map(([name, was]) => [was, now[name] ?? was].map((each) => JSON.stringify(each)));
  });
  const renewed = (text: string) =>
    replaced.reduce((whole, [was = '', now = '']) => whole.replaceAll(was, () => now), text);
  return { ...original, before: original.before && renewed(original.before) };
}

/** A clone can bring a link to any file of the user's. */
export function refuseLinkOut(root: string, path: string): void {
  const real = realPath(join(root, path));
  if (!isWithin(realPath(root), real))
    throw invalid(`${path} leads out of the project, to ${real}, so it is left alone`);
}

function requireUnchanged({ root }: ProjectFolders, { path, from }: Edit): void {
  refuseLinkOut(root, path);
  if (textAt(join(root, path)) !== from)
    throw invalid(`${path} has changed meanwhile, so it was left alone.\nRun this again.`);
}

/** `before` is the file without anything that Procura has put there, now or earlier. */
export function change(
  site: ProjectFolders,
  edit: Edit & { to: string },
  before: string | undefined,
  services: readonly string[],
): void {
  requireUnchanged(site, edit);
  const file = join(site.root, edit.path);
  const missing = [...foldersUpFrom(dirname(file))].filter((folder) => !existsSync(folder));
  const folders = [
    ...missing.map((each) => relative(site.root, each)),
    ...(originalOf(site, edit.path)?.folders ?? []),
  ];
  const secrets = Object.fromEntries(services.map((service) => [service, storedSecrets(site, service)]));
  writeWhole(recordOf(site, edit.path), JSON.stringify({ before, after: edit.to, folders, secrets }), 0o600);
  writeWhole(file, edit.to);
}

export function restore(site: ProjectFolders, edits: readonly Edit[]): void {
  for (const edit of edits) requireUnchanged(site, edit);
  const made = edits.flatMap(({ path, to }) => {
    const parents = [dirname(path), dirname(dirname(path))].filter((each) => each !== '.');
    // Git has no empty folders, so in a clone one that is left empty came with the file.
    return originalOf(site, path)?.folders ?? (to === undefined ? parents : []);
  });
  for (const { path, to } of edits) {
    if (to === undefined) rmSync(join(site.root, path));
    else writeWhole(join(site.root, path), to);
    // The other worktrees still have the file as it was wrapped.
    if (!mainCheckoutOf(site.root)) rmSync(recordOf(site, path), { force: true });
  }
  for (const folder of made.sort((a, b) => b.length - a.length).map((each) => join(site.root, each)))
    if (isWithin(site.root, folder) && existsSync(folder) && readdirSync(folder).length === 0) rmdirSync(folder);
}
