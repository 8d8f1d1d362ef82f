/** Ending authority needs only the store and the tenant, so a mistake elsewhere in the configuration must not stop it. */
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { distance } from 'fastest-levenshtein';
import { DATABASE_FILE } from '../../store/store.ts';
import { conform, type Source, textSource } from '../../util/document.ts';
import { refusal } from '../../util/errors.ts';
import { fileSource, readContent } from '../../util/files.ts';
import { type Config, sharedFrom } from './config.ts';
import { nameOf, PLATFORM } from './platform.ts';
import { configDocument } from './schema.ts';
import { tenantFile } from './tenant.ts';

const INVALID = 'CONFIGURATION_INVALID';
const FINDING = { tenant: true, tenants: true, state: true, store: true } as const;
const FINDING_LINES = /^(?:tenants?|state|store|coding_agent) *:.*(?:\r?\n[ \t].*)*/gm;

/** What can be read of a file, and what may be a slip for a key that finds the store: mistyped, or wrongly indented. */
function readable(file: string): { source: Source; strays: string[] } {
  try {
    const source = fileSource(file, INVALID);
    const issues = configDocument.safeParse(source.value).error?.issues ?? [];
    const strays = issues.flatMap((issue) => {
      const names = 'keys' in issue ? issue.keys : [String(issue.path.at(-1))];
      return issue.path.length === 0 ? names : names.filter((name) => name in FINDING);
    });
    return { source, strays };
  } catch (error) {
    const text = readContent(file);
    if (typeof text !== 'string') throw error;
    const lines = text.match(FINDING_LINES)?.join('\n') ?? '{}';
    const strays = text.replace(/(?<=^|\s)#.*/g, '').match(/(?<=^ ?)\w+|\b(?:tenant|state|store)(?=["']? *:)/gm) ?? [];
    return { source: textSource(lines, file, INVALID), strays };
  }
}

/** The configuration as far as it finds the store and the tenant. It throws where either would be a guess. */
export function salvageConfig(given: string, tenant: string | undefined): Config {
  const file = resolve(given);
  const { source, strays } = readable(file);
  const found = conform(source, configDocument.pick(FINDING).strip(), INVALID);
  const written = source.value as Record<string, unknown>;
  const needed = [...(found.store ? [] : ['store', 'state']), ...(tenant ? [] : ['tenant'])];
  // A default stands in for a key only if nothing in the file looks like an attempt to write that key.
  for (const key of needed.filter((each) => !(each in written))) {
    const stray = strays.find(
      (name) => !(name in FINDING && name in written) && distance(name.toLowerCase(), key) <= 2,
    );
    if (stray) throw refusal(INVALID, `${file}: "${stray}" may be meant as "${key}"`);
  }
  // It says whose sessions a logout ends.
  const { console } = configDocument.pick({ console: true }).strip().safeParse(written).data ?? {};
  // A coding agent's worktree has the store of its main checkout.
  const value = { ...found, coding_agent: written.coding_agent === true, tenant: tenant ?? found.tenant };
  const shared = sharedFrom({ ...source, value }, file);
  if (shared.store === undefined && !existsSync(join(shared.state, DATABASE_FILE)))
    throw refusal(INVALID, `there is no store in ${shared.state}`);
  if (shared.tenant !== PLATFORM) tenantFile(shared, nameOf(shared.tenant));
  return { ...shared, console: console ?? shared.console };
}
