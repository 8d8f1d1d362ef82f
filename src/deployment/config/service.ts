/** A service's tools: those of its profile and its own, with their paths placed. */
import { posix } from 'node:path';
import type { Declaration } from '../../core/request/declaration.ts';
import type { Layout } from '../../core/request/resolver.ts';
import { outlineOf } from '../../core/request/route.ts';
import { argumentsRead } from '../../core/request/tool.ts';
import { declaration } from '../../resolve/declaration.ts';
import { conform, type Path, type Source } from '../../util/document.ts';
import { refusal } from '../../util/errors.ts';
import { isObject } from '../../util/json.ts';
import { suggest } from '../../util/text.ts';
import { mapServerTexts, REFERENCE, ROOT_VARIABLE } from '../variables.ts';
import { layoutOf } from './layout.ts';
import { isOfApi, type Profile, type ProfileFile, profileNames } from './profiles.ts';
import type { ServiceDocument } from './schema.ts';

const INVALID = 'CONFIGURATION_INVALID';

export function requireProfile(name: string, service: ServiceDocument, own: readonly ProfileFile[], source: Source) {
  const problem = (key: string, what: string) => refusal(INVALID, `${source.locate(['services', name, key])}: ${what}`);
  const { profile, overrides } = service;
  if (profile === undefined && Object.keys(overrides).length > 0)
    throw problem('overrides', 'overrides change the tools of a profile, and the service has none');
  if (profile !== undefined && !profileNames(own).includes(profile))
    throw problem('profile', `there is no profile "${profile}". ${suggest(profile, profileNames(own))}`);
}

/** The profile's tools that the service does not declare itself, by their name or by their route. */
export function profiledTools(
  name: string,
  service: ServiceDocument,
  profile: Profile | undefined,
  source: Source,
): [string, Declaration][] {
  if (!profile) return [];
  const problem = (at: Path, what: string) => refusal(INVALID, `${source.locate(['services', name, ...at])}: ${what}`);
  if (isOfApi(profile) && service.api === undefined)
    throw problem(['profile'], `the profile ${profile.name} is for an HTTP API.\nGive the service ${name} an api.`);
  const routes = Object.values(service.tools).flatMap(({ route }) => (route ? outlineOf(route) : []));
  const tools = [...profile.tools].flatMap(([tool, known]): [string, Declaration][] => {
    if (Object.hasOwn(service.tools, tool)) return [];
    const changes = Object.hasOwn(service.overrides, tool) ? service.overrides[tool] : undefined;
    const locate: Source['locate'] = (path) => source.locate(['services', name, 'overrides', tool, ...path]);
    const declared = changes
      ? conform({ value: overridden(known.writtenFor(name), changes), locate }, declaration, INVALID)
      : known.declarationFor(name);
    if (declared.route) return routes.includes(outlineOf(declared.route)) ? [] : [[tool, declared]];
    const pin = Object.hasOwn(service.pins, tool) ? service.pins[tool] : undefined;
    const takes = [...known.arguments, ...argumentsRead(declared).flatMap(({ path }) => path.slice(0, 1))];
    return [[tool, { ...declared, ...(pin && { pin }), takes }]];
  });
  const names = tools.map(([tool]) => tool);
  const stray = Object.keys(service.overrides).find((tool) => !names.includes(tool));
  if (stray !== undefined)
    throw problem(['overrides', stray], `the profile gives the service no tool "${stray}". ${suggest(stray, names)}`);
  return tools;
}

/** These are changed key by key. Half of a business key would be another key, so that is replaced whole, like the rest. */
const MERGED = ['facts', 'money', 'outcome', 'http'];

/** A key that is null is removed. */
function overridden(written: object, changes: object, merged = MERGED): object {
  const own = new Map(Object.entries(written));
  for (const [key, value] of Object.entries(changes)) {
    if (value === null) own.delete(key);
    else own.set(key, merged.includes(key) && isObject(value) ? overridden(own.get(key) ?? {}, value, []) : value);
  }
  return Object.fromEntries(own);
}

/** `path` makes a path of the configuration absolute, and `folder` is the configuration's. */
export function layoutFor(
  name: string,
  service: ServiceDocument,
  profile: Profile | undefined,
  folder: string,
  path: (text: string) => string,
): Layout {
  const { mounts, base, cwd } = service;
  // A variable that only the gateway has stays as it is, and what depends on it is then no file of this machine.
  const fill = (text: string) =>
    text.replace(REFERENCE, (whole, variable: string, fallback?: string) =>
      variable === ROOT_VARIABLE ? folder : process.env[variable] || (fallback ?? whole),
    );
  const start = fill(cwd ?? '.');
  const read =
    profile || mounts === 'command'
      ? layoutOf(mapServerTexts(service, fill), start.includes('${') ? folder : path(start), profile?.base)
      : {};
  const stated =
    typeof mounts === 'object'
      ? Object.entries(mounts).map(([inside, host]) => ({
          inside: posix.resolve(inside),
          host: host === null ? undefined : path(host),
        }))
      : undefined;
  const own = stated && !read.mounts?.length ? stated.find(({ host }) => host)?.inside : read.base;
  return { service: name, base: base === undefined ? own : path(base), mounts: stated ?? read.mounts };
}
