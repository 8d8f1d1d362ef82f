/** Resources and commands as a person would write them. The console shares this, so it uses nothing of Node's. */
import type { RecordedItem } from './record.ts';

const FEW = 3;

/** Decoded, these would pass for a separator or a wildcard. */
const MISLEADING_IN_PATH = /%2[AF]/i;

export function decoded(text: string): string | undefined {
  try {
    return decodeURIComponent(text);
  } catch {
    return undefined;
  }
}

/** A command as its words, and a file as its path, from `project` if it lies there. Anything else stays a URI. */
export function readable(uri: string, project?: string): string {
  const [, scheme, rest = ''] = /^(command|file):\/\/\/(.*)$/s.exec(uri) ?? [];
  const text = scheme && decoded(rest);
  if (text === undefined) return uri;
  // A star that is not encoded is a wildcard of a standing approval.
  if (scheme === 'command') return rest.includes('*') ? uri : `$ ${text}`;
  if (MISLEADING_IN_PATH.test(rest)) return uri;
  const path = `/${text}`;
  return project && `${path}/`.startsWith(`${project}/`) ? `.${path.slice(project.length)}` : path;
}

/** A value that a rule read, given as JSON. */
export const readableValue = (name: string, json: string, project?: string): string =>
  name === 'resource' ? readable(JSON.parse(json), project) : json;

/** The commands of a call, one to a line. */
export const commandOf = (items: readonly Pick<RecordedItem, 'summary'>[]): string | undefined =>
  items.flatMap(({ summary }) => summary ?? []).join('\n') || undefined;

/** What a call is about: all of its command, or else its first few resources. */
export function subjectOf(items: readonly RecordedItem[], project?: string): string {
  const command = commandOf(items);
  if (command !== undefined) return `$ ${command}`;
  const uris = [...new Set(items.flatMap(({ resources }) => resources))];
  const shown = uris.slice(0, FEW).map((uri) => readable(uri, project));
  return shown.join(', ') + (uris.length > FEW ? ` and ${uris.length - FEW} more` : '');
}
