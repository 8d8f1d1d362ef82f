/** Who makes an MCP call. A client tells that to its hook, and not to the gateway that decides the call. */
import { rmSync } from 'node:fs';
import type { Config } from '../../deployment/config/config.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { codingGrant } from '../../engine/admin/coding-grants.ts';
import type { JsonObject } from '../../util/json.ts';
import { MINUTE_MS } from '../../util/time.ts';
import type { Session } from '../mcp/session.ts';
import { BESIDE_SANDBOX } from '../mcp/upstream/child.ts';
import { fileFor, load, store } from './memory.ts';

const MAX_NOTES = 64;
/** A client may ask a person between its hook and the call. */
const KEEP_MS = 30 * MINUTE_MS;

interface Caller {
  readonly grant: string;
  readonly run: string;
}

const notesIn = (file: string) =>
  (load<(Caller & { atMs: number })[]>(file) ?? []).filter(({ atMs }) => Date.now() - atMs < KEEP_MS);

/** Two agents may make one call at once, and each note is taken once. */
export function noteCaller(config: Config, service: string, args: JsonObject, caller: Caller): void {
  const file = fileFor(config, [service, args]);
  store(file, [...notesIn(file), { ...caller, atMs: Date.now() }].slice(-MAX_NOTES));
}

function takeCaller(config: Config, service: string, args: unknown): Caller | undefined {
  const file = fileFor(config, [service, args ?? {}]);
  const notes = notesIn(file);
  // An older one may be of a call that a person refused.
  const newest = notes.pop();
  if (notes.length > 0) store(file, notes);
  else rmSync(file, { force: true });
  return newest;
}

/** The coding agent, or whichever of its sub-agents the hook has seen making the call. */
export async function codingCaller(tenant: Tenant, service: string): Promise<Session['caller']> {
  const [grant, run] = [await codingGrant(tenant), process.env[BESIDE_SANDBOX]];
  // A script in the sandbox calls with no hook before it.
  const unnoted = run ? { grant, run } : undefined;
  return { grant, noted: (args) => takeCaller(tenant.config, service, args) ?? unnoted };
}
