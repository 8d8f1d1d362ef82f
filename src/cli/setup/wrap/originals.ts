/**
 * What each wrapped entry was, kept under `state`. The values that went into the entry's `env` are left out, so no
 * second copy of a secret exists, and one that was changed since goes back as it is now.
 */
import { createHash } from 'node:crypto';
import { existsSync, readdirSync, rmSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import * as z from 'zod';
import type { Config, Service } from '../../../deployment/config/config.ts';
import { realPath } from '../../../resolve/paths.ts';
import { conform } from '../../../util/document.ts';
import { ProcuraError } from '../../../util/errors.ts';
import { fileSource } from '../../../util/files.ts';
import { objectOr } from '../../../util/json.ts';
import { invalid, portable, writeWhole } from '../files.ts';
import { nodeAt, put } from '../jsonc.ts';
import { withVariables } from '../launch.ts';
import { type Slot, variablesOf } from './client-entry.ts';
import { type Entry, entriesOf, gatewayOf } from './client-file.ts';

const original = z.object({
  service: z.string(),
  before: z.string(),
  after: z.string(),
  slots: z.array(z.object({ path: z.array(z.union([z.string(), z.int()])), variable: z.string() })),
});
const document = z.object({ version: z.literal(1), file: z.string(), entries: z.array(original) });

export type Original = z.output<typeof original>;

const folderOf = ({ state }: Pick<Config, 'state'>): string => join(state, 'wrapped');

/** A file inside the project is known by its place there, so that the project can move. */
const nameOf = ({ folder }: Config, file: string): string => portable(realPath(resolve(file)), realPath(folder));

const recordOf = (config: Config, file: string): string =>
  join(folderOf(config), `${createHash('sha256').update(nameOf(config, file)).digest('hex')}.json`);

const read = (record: string) =>
  conform(fileSource(record, 'CONFIGURATION_INVALID'), document, 'CONFIGURATION_INVALID');

export const blanked = (source: string, paths: readonly Slot['path'][]): string =>
  paths.reduce((text, path) => (path.length > 0 && nodeAt(text, path) ? put(text, path, '"…"') : text), source);

/** A wrapped entry without the parts that may change while it stays wrapped: its values, and its three paths. */
export const skeletonOf = (source: string, slots: readonly Slot[]): string =>
  blanked(source, [['command'], ['args', 0], ['args', 6], ...slots.map(({ variable }) => ['env', variable])]);

/** Undefined if this file was never wrapped with this state. */
export function originalsOf(config: Config, file: string): Original[] | undefined {
  const record = recordOf(config, file);
  return existsSync(record) ? read(record).entries : undefined;
}

export function remember(config: Config, file: string, added: readonly Original[]): void {
  const earlier = originalsOf(config, file)?.filter(({ service }) => !added.some((each) => each.service === service));
  const record = { version: 1, file: portable(resolve(file), config.folder), entries: [...(earlier ?? []), ...added] };
  writeWhole(join(folderOf(config), '.gitignore'), '*\n');
  writeWhole(recordOf(config, file), `${JSON.stringify(record, null, 2)}\n`, 0o600);
}

export const forget = (config: Config, file: string): void => rmSync(recordOf(config, file), { force: true });

const recordsIn = (folder: string): string[] =>
  (existsSync(folder) ? readdirSync(folder) : []).flatMap((name) => (name.endsWith('.json') ? join(folder, name) : []));

/** The clients' files that were wrapped with this state. */
export const wrappedFiles = (config: Pick<Config, 'state' | 'folder'>): string[] =>
  recordsIn(folderOf(config)).map((record) => resolve(config.folder, read(record).file));

/** The entries that `wrap` pointed at a service, in the clients' files that can still be read. */
export function wrappedEntries(config: Config, service: string): { file: string; entry: Entry }[] {
  return recordsIn(folderOf(config)).flatMap((path) => {
    try {
      const record = read(path);
      if (!record.entries.some((each) => each.service === service)) return [];
      const file = resolve(config.folder, record.file);
      return entriesOf(file).flatMap((entry) => {
        const gateway = gatewayOf(entry);
        const isOwn = gateway?.service === service && realPath(dirname(gateway.config)) === realPath(config.folder);
        return isOwn ? { file, entry } : [];
      });
    } catch (error) {
      if (!(error instanceof ProcuraError)) throw error;
      return [];
    }
  });
}

/** A service with the variables that a wrapped client would give it, so that a terminal can start it too. */
export function asWrapped(config: Config, service: Service): Service {
  for (const { entry } of wrappedEntries(config, service.name)) {
    try {
      return withVariables(service, variablesOf(entry));
    } catch (error) {
      // With the entry's envFile gone, the service asks this process's environment, and names what it lacks.
      if (!(error instanceof ProcuraError)) throw error;
    }
  }
  return service;
}

/** Where the state is gone, as in a colleague's clone, the configuration still says how the server starts. */
export function rebuilt({ value }: Entry, config: Config, name: string): Original {
  const service = config.services.get(name);
  if (!service) throw invalid(`${config.locate(['services'])}: ${name} is gone, so its entry cannot be restored`);
  const { command, args, url, headers, env = {} } = service;
  const type = value.type && (command === undefined ? 'http' : 'stdio');
  const way = command === undefined ? { type: service.transport ?? 'http', url, headers } : { type, command, args };
  const slotsIn = (given: unknown, path: Slot['path']): Slot[] => {
    if (typeof given === 'object' && given !== null)
      return Object.entries(given).flatMap(([key, each]) =>
        slotsIn(each, [...path, Array.isArray(given) ? Number(key) : key]),
      );
    const variable = /^\$\{(\w+)\}$/.exec(String(given))?.[1];
    return variable && Object.hasOwn(objectOr(value.env), variable) ? [{ path, variable }] : [];
  };
  return { service: name, before: JSON.stringify(way), after: '', slots: slotsIn({ ...way, env }, []) };
}
