import { basename, dirname, join, resolve } from 'node:path';
import type { Segments } from '../authority/resource.ts';
import type { Permitted } from '../authority/root.ts';
import { conform, fileSource, objectSource, type Path, type Source } from '../base/document.ts';
import { expand } from '../base/env.ts';
import { refusal } from '../base/errors.ts';
import { fold } from '../base/text.ts';
import type { Declaration } from '../request/declaration.ts';
import { absolutePath, fileSegments, realPath } from '../request/path.ts';
import type { Ground } from '../request/request.ts';
import { type Tool, toolOf, touchesSecret, usesOf } from '../request/tool.ts';
import { configDocument, type ServiceDocument, tenantName } from './schema.ts';

export interface Service extends Omit<ServiceDocument, 'tools'> {
  readonly name: string;
  readonly tools: ReadonlyMap<string, Tool>;
}

/** A configuration that was checked, with its paths made absolute. */
export interface Config {
  /** Where relative paths start. */
  readonly folder: string;
  readonly tenant: string;
  readonly state: string;
  /** A PostgreSQL URL, before the environment is read. Without one, the store is SQLite under `state`. */
  readonly store: string | undefined;
  readonly keys: string;
  /** A file, or the policy itself. */
  readonly policy: string | object;
  readonly explain: boolean;
  readonly seenWindowMs: number;
  readonly permitted: Permitted;
  readonly limits: Ground['limits'] & { readonly chainDepth: number; readonly storeTimeoutMs: number };
  readonly services: ReadonlyMap<string, Service>;
  readonly ownFiles: readonly Segments[];
  locate(path: Path): string;
}

/** Reads a file or takes an object. Throws CONFIGURATION_INVALID with the place of each problem. */
export function loadConfig(given: string | object, tenantOverride?: string): Config {
  const file = typeof given === 'string' ? resolve(given) : undefined;
  const source = file ? fileSource(file, 'CONFIGURATION_INVALID') : objectSource(given, 'configuration');
  const document = conform(source, configDocument, 'CONFIGURATION_INVALID');
  const folder = file ? dirname(file) : process.cwd();
  const path = (text: string) => absolutePath(expand(text), folder);

  const tenant = tenantOverride ?? expand(document.tenant);
  conform(objectSource(tenant, `the tenant "${tenant}"`), tenantName, 'CONFIGURATION_INVALID');
  const state = path(document.state);
  const keys = document.keys === undefined ? join(state, 'keys') : path(document.keys);
  const policy =
    typeof document.policy === 'string' ? path(document.policy) : (document.policy ?? { default: 'allow' });
  const { request_bytes, nesting, chain_depth, batch_items, store_timeout } = document.limits;

  const services = Object.entries(document.services).map(([name, service]): [string, Service] => {
    const tools = Object.entries(service.tools).map(([tool, declared]): [string, Tool] => {
      refuseExposedSecrets(declared, source, ['services', name, 'tools', tool]);
      const resources = declared.resources.map((each) =>
        'base' in each && each.base ? { ...each, base: path(each.base) } : each,
      );
      return [tool, toolOf(name, tool, { ...declared, resources }, service.timeout)];
    });
    return [name, { ...service, name, tools: new Map(tools) }];
  });

  return {
    folder,
    tenant,
    state,
    store: document.store,
    keys,
    policy,
    explain: document.explain,
    seenWindowMs: document.seen.window,
    permitted: {
      impersonation: document.aadp.impersonation,
      experimentalPrincipals: document.aadp.experimental_principals,
    },
    limits: {
      requestBytes: request_bytes,
      nesting,
      chainDepth: chain_depth,
      batchItems: batch_items,
      storeTimeoutMs: store_timeout,
    },
    services: new Map(services),
    ownFiles: [file, state, keys, policy].filter((each) => typeof each === 'string').flatMap(placesOf),
    locate: source.locate,
  };
}

/** A file that is a link is in two places, and changing either changes it. */
function placesOf(path: string): Segments[] {
  try {
    return [realPath(path), join(realPath(dirname(path)), basename(path))].map((each) => fileSegments(each).map(fold));
  } catch {
    return [fileSegments(path).map(fold)];
  }
}

/** Resources, money, keys and facts URLs all reach evidence or another service, so no secret may go into one. */
function refuseExposedSecrets(declared: Declaration, source: Source, at: Path): void {
  const exposed = usesOf(declared).find(({ path }) => touchesSecret({ ...declared, each: undefined }, path));
  if (!exposed) return;
  throw refusal(
    'CONFIGURATION_INVALID',
    `${source.locate([...at, ...exposed.field])}: ${exposed.field[0]} would expose the secret argument "${exposed.path.join('.')}"`,
  );
}

/** The tool that `service/tool` names, if it is declared. */
export function findTool({ services }: Config, action: string): Tool | undefined {
  const slash = action.indexOf('/');
  return slash < 0 ? undefined : services.get(action.slice(0, slash))?.tools.get(action.slice(slash + 1));
}
