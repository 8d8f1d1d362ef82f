/** A service's tools: those of its profile and its own, with their paths placed. */
import { posix } from 'node:path';
import type { Declaration } from '../../core/request/declaration.ts';
import type { Layout } from '../../core/request/resolver.ts';
import { usesOf } from '../../core/request/tool.ts';
import type { Source } from '../../util/document.ts';
import { refusal } from '../../util/errors.ts';
import { suggest } from '../../util/text.ts';
import { mapTexts, REFERENCE, ROOT_VARIABLE } from '../variables.ts';
import { layoutOf } from './layout.ts';
import { type Profile, type ProfileFile, profileNames } from './profiles.ts';
import type { ServiceDocument } from './schema.ts';

export function requireProfile(name: string, service: ServiceDocument, own: readonly ProfileFile[], source: Source) {
  if (service.profile === undefined || profileNames(own).includes(service.profile)) return;
  const problem = `there is no profile "${service.profile}". ${suggest(service.profile, profileNames(own))}`;
  throw refusal('CONFIGURATION_INVALID', `${source.locate(['services', name, 'profile'])}: ${problem}`);
}

/** The profile's tools that the service does not declare itself. */
export function profiledTools(name: string, service: ServiceDocument, profile?: Profile): [string, Declaration][] {
  return [...(profile?.tools ?? [])]
    .filter(([tool]) => !Object.hasOwn(service.tools, tool))
    .map(([tool, known]) => {
      const declared = known.declarationFor(name);
      const pin = Object.hasOwn(service.pins, tool) ? service.pins[tool] : undefined;
      const takes = [...known.arguments, ...usesOf(declared).flatMap(({ path }) => path.slice(0, 1))];
      return [tool, { ...declared, ...(pin && { pin }), takes }];
    });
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
      ? layoutOf(mapTexts(service, fill), start.includes('${') ? folder : path(start), profile?.base)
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
