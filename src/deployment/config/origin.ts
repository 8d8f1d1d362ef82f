import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expand } from '../../util/env.ts';
import type { Config } from './config.ts';
import type { Serve } from './serve.ts';

/** A name and not an address, because passkeys work only under a name. */
const DEFAULT_ORIGIN = 'http://localhost:7411';

/** Where the server of this very process listens. Its tenants share one `serve`. */
const listening = new WeakMap<Serve, string>();

const noteFile = ({ state }: Config): string => join(state, 'served');

const readNote = (config: Config) =>
  (existsSync(noteFile(config)) ? readFileSync(noteFile(config), 'utf8').split(' ') : []) as [
    origin?: string,
    process?: string,
  ];

/** Says where a server listens, so that a gateway in another process can link to its console. */
export function announce(config: Config, origin: string, process: string): void {
  listening.set(config.serve, origin);
  try {
    writeFileSync(noteFile(config), `${origin} ${process}`, { mode: 0o600 });
  } catch {
    // A replica may have no folder to write in. It has `serve.url`.
  }
}

/** Where people reach the console: `serve.url`, or where a server of this deployment last listened. */
function servedOrigin(config: Config): string {
  const { serve } = config;
  try {
    const url = serve.url ? expand(serve.url) : (listening.get(serve) ?? readNote(config)[0]);
    return url ? new URL(url).origin : DEFAULT_ORIGIN;
  } catch {
    return DEFAULT_ORIGIN;
  }
}

/** Whether the server that last announced itself still runs. Whatever answers at its port now may be a stranger. */
export async function isServed(
  config: Config,
  store: { departed(ids: string[]): Promise<string[]> },
): Promise<boolean> {
  const [, process] = readNote(config);
  return process !== undefined && (await store.departed([process])).length === 0;
}

export const isOneOfSeveral = ({ tenants, tenant, ownTenant }: Config): boolean =>
  tenants !== undefined || tenant !== ownTenant;

/** A link to a page of the console. It holds no credential. */
export function consoleUrl(config: Config, page: string): string {
  return `${servedOrigin(config)}/console/${page}${isOneOfSeveral(config) ? `?tenant=${config.tenant}` : ''}`;
}
