/** The resources of a guessed tool, as they are declared. */
import { encodeSegment } from '../../core/grants/resource.ts';
import type { Verb } from '../../core/grants/verbs.ts';
import { type Argument, isOfType } from './arguments.ts';
import { isOfThisMachine, type PlacedPath } from './paths.ts';

type Missing = { default?: string; optional?: true };

export type DraftedResource =
  | string
  | ({
      path: string;
      base?: string | undefined;
      from?: string | undefined;
      pick?: string | undefined;
      keep?: true | undefined;
      deep?: false | undefined;
      verbs?: readonly Verb[] | undefined;
    } & Missing)
  | { uri: string; verbs: readonly Verb[] }
  | { remote_path: string; under: string; shared: true | undefined }
  | ({ url: string } & Missing)
  | { sql: string; dialect: 'postgresql' | undefined; optional: true | undefined }
  | { command: string; cwd: string | undefined; base: string };

/** The server would use its own default unchecked, so the declaration supplies the same. */
export function whenMissing({ isRequired, schema }: Argument): Missing {
  if (isRequired) return {};
  return typeof schema.default === 'string' && schema.default !== '' ? { default: schema.default } : { optional: true };
}

/** What calls are about, from the outside in. */
const HOLDERS = [
  'project',
  'database',
  'base',
  'bucket',
  'namespace',
  'board',
  'calendar',
  'channel',
  'index',
  'collection',
  'table',
];

/** Such as `mcp://github/{owner:lower}/{repo:lower}` or `mcp://slack/channels/{channel_id}`, if every call names that. */
export function subjectOf(service: string, all: readonly Argument[]): string | undefined {
  const named = (pattern: string) =>
    all.find(
      ({ word, name, isRequired, schema }) =>
        isRequired &&
        /^\w+$/.test(name) &&
        isOfType(schema, 'string', 'integer', 'number') &&
        new RegExp(`^(${pattern})$`).test(word),
    )?.name;
  const [owner, repo] = [named('owner'), named('repo|repository|repo_name')];
  if (owner && repo) return `mcp://${service}/repos/{${owner}:lower}/{${repo}:lower}`;
  const parts = HOLDERS.flatMap((kind) => {
    const name = named(`${kind}(_(id|name|key|slug))?`);
    return name ? `${kind.replace(/x$/, 'xe')}s/{${name}}` : [];
  });
  return parts.length > 0 ? `mcp://${service}/${parts.join('/')}` : undefined;
}

/** The resource that a call has when its declaration names none. */
export const toolResource = (service: string, name: string): string =>
  `mcp://${service}/${encodeSegment(name).replace(/[*${}]/g, (sign) => `%${sign.charCodeAt(0).toString(16)}`)}`;

/** `under` holds what is not on this machine. `verbs` are the path's own, if it has only some of the tool's. */
export function pathResource(
  path: PlacedPath,
  base: string | undefined,
  under: string,
  verbs?: readonly Verb[],
): DraftedResource {
  const { argument, place, from, pick } = path;
  if (!isOfThisMachine(path)) return { remote_path: argument.name, under, shared: place === 'held' ? undefined : true };
  // To work in the project's folder is not to delete or copy all of it, Procura's files included.
  const deep = path.isBase || from ? false : undefined;
  const keep = (place === 'likely' && !from && !pick) || undefined;
  return {
    path: argument.name,
    base,
    from: from?.name,
    pick,
    keep,
    deep,
    ...(pick ? { optional: true } : whenMissing(argument)),
    verbs,
  };
}
