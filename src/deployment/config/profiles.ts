/** Profiles: declarations of well-known servers' and APIs' tools, which Procura ships and a configuration can add to. */
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { type Declaration, exponents } from '../../core/request/declaration.ts';
import { declaration } from '../../resolve/declaration.ts';
import { getOrInsert } from '../../util/cache.ts';
import { conform, type Path, type Source, textSource } from '../../util/document.ts';
import { refusal } from '../../util/errors.ts';
import { listOf, name, strict } from '../../util/fields.ts';
import { readContent } from '../../util/files.ts';
import { DIST } from '../../util/package.ts';

const INVALID = 'CONFIGURATION_INVALID';
const SHIPPED = join(DIST, '..', 'profiles');

const words = z
  .string()
  .nullable()
  .transform((text) => text?.split(/\s+/).filter(Boolean) ?? []);

const profileDocument = strict({
  name,
  known_as: listOf(z.string().min(1)).default([]),
  base: listOf(z.string().min(1)).default([]),
  may_lack: listOf(z.string()).default([]),
  exponents: exponents.default({}),
  /** Only a place for YAML's anchors. */
  shared: z.unknown().optional(),
  groups: z.array(z.looseObject({ tools: z.record(name, words) })).default([]),
  tools: z.record(name, z.record(z.string(), z.unknown())).default({}),
});

export interface ProfiledTool {
  /** All that it is known to take. */
  readonly arguments: readonly string[];
  /** As it is written, and as it is read for one service. */
  readonly written: object;
  writtenFor(service: string): Record<string, unknown>;
  declarationFor(service: string): Declaration;
}

export interface Profile {
  readonly name: string;
  /** Parts of a command, a URL or a server's own name that speak for it. */
  readonly knownAs: readonly string[];
  /** The flags that give the folder where the server's relative paths start. */
  readonly base: readonly string[];
  /** Arguments that some releases or modes of the server do not have. */
  readonly mayLack: readonly string[];
  readonly exponents: Readonly<Record<string, number>>;
  readonly tools: ReadonlyMap<string, ProfiledTool>;
}

/** A file of the configuration's own, with the text that was read. */
export interface ProfileFile {
  readonly path: string;
  readonly text: string;
  readonly profile: Profile;
}

function profileFrom(source: Source): Profile {
  const document = conform(source, profileDocument, INVALID);
  const declaredAt = (at: Path, written: object) => {
    const read = new Map<string, Declaration>();
    const writtenFor = (service: string) =>
      JSON.parse(JSON.stringify(written).replaceAll('mcp://SERVICE', `mcp://${service}`));
    const locate: Source['locate'] = (path) => source.locate([...at, ...path]);
    const declarationFor = (service: string): Declaration =>
      getOrInsert(read, service, () => conform({ value: writtenFor(service), locate }, declaration, INVALID));
    return { written, writtenFor, declarationFor };
  };
  const grouped = document.groups.flatMap(({ tools, ...written }, index) => {
    const declared = declaredAt(['groups', index], written);
    return Object.entries(tools).map(([tool, names]) => [tool, { arguments: names, ...declared }] as const);
  });
  const single = Object.entries(document.tools).map(
    ([tool, written]) => [tool, { arguments: [], ...declaredAt(['tools', tool], written) }] as const,
  );
  const { name, known_as: knownAs, base, may_lack: mayLack, exponents } = document;
  const tools = new Map<string, ProfiledTool>([...grouped, ...single]);
  return { name, knownAs, base, mayLack, exponents, tools };
}

/** Whether it describes an HTTP API, and no MCP server. */
export const isOfApi = ({ tools }: Profile): boolean => [...tools.values()].some(({ written }) => 'route' in written);

export function readProfile(path: string): ProfileFile {
  const text = readContent(path);
  if (typeof text !== 'string') throw refusal(INVALID, text.why);
  return { path, text, profile: profileFrom(textSource(text, path, INVALID)) };
}

const shippedNames = (): string[] => readdirSync(SHIPPED).map((file) => file.replace(/\.yaml$/, ''));

const shipped = new Map<string, Profile>();

/** The configuration's own come first. */
export const profileNames = (own: readonly ProfileFile[]): string[] => [
  ...new Set([...own.map(({ profile }) => profile.name), ...shippedNames()]),
];

/** The shipped profile of a name, with the configuration's own of that name laid over it, tool by tool. */
export function profileNamed(name: string, own: readonly ProfileFile[]): Profile | undefined {
  if (!shipped.has(name) && shippedNames().includes(name))
    shipped.set(name, readProfile(join(SHIPPED, `${name}.yaml`)).profile);
  const layers = [shipped.get(name), ...own.map(({ profile }) => profile)].filter(
    (each): each is Profile => each?.name === name,
  );
  if (layers.length < 2) return layers[0];
  return {
    name,
    knownAs: layers.flatMap(({ knownAs }) => knownAs),
    base: layers.toReversed().flatMap(({ base }) => base),
    mayLack: layers.flatMap(({ mayLack }) => mayLack),
    exponents: Object.assign({}, ...layers.map(({ exponents }) => exponents)),
    tools: new Map(layers.flatMap(({ tools }) => [...tools])),
  };
}
