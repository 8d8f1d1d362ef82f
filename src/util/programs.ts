import { accessSync, constants } from 'node:fs';
import { delimiter, isAbsolute, join } from 'node:path';

/** PATH without the folders in which a project's packages, or its agent, can put a program. */
export const systemPath = (): string[] =>
  (process.env.PATH ?? '')
    .split(delimiter)
    .filter((folder) => isAbsolute(folder) && !/[\\/](node_modules|\.?venv)[\\/]/.test(folder));

export const findProgram = (name: string, folders: readonly string[]): string | undefined =>
  folders
    .map((folder) => join(folder, name))
    .find((file) => {
      try {
        accessSync(file, constants.X_OK);
        return true;
      } catch {
        return false;
      }
    });

/** What npx puts on PATH is gone by the time a client looks. */
export const procuraOnPath = (): string | undefined =>
  findProgram(
    'procura',
    (process.env.PATH ?? '').split(delimiter).filter((each) => each && !each.includes('/_npx/')),
  );
