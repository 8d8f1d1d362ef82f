/** A profile was written for the arguments that a tool had then. A later release may take one that it does not read. */
import { invalidArgument } from '../core/request/template.ts';
import type { JsonObject } from '../util/json.ts';

/** The name of an argument that may hold a path, an address or a program. */
export const RISKY_ARGUMENT =
  /(?:path|file|file_?name|dir|directory|directorie|folder|cwd|url|uri|href|endpoint|webhook|code|script|command|cmd|sql|function|expression|program|output|dest|destination|attachment)s?(?:$|[_-])/i;

export function refuseUnread(known: readonly string[], args: JsonObject): void {
  for (const [name, value] of Object.entries(args)) {
    if (known.includes(name) || !value || typeof value === 'number' || value === true || !RISKY_ARGUMENT.test(name))
      continue;
    throw invalidArgument(
      [name.slice(0, 100)],
      "is not in the tool's profile, and may name a file, an address or code",
    );
  }
}
