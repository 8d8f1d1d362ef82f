/** A drafted tool and its service, as they are written. */
import type { Verb } from '../../core/grants/verbs.ts';
import type { DraftedTool } from '../../resolve/guess/tool.ts';
import type { Basis } from '../../resolve/guess/verbs.ts';
import { comment, entries, indented, inline } from '../../util/yaml.ts';
import { quoted } from './yaml.ts';

export { type DraftedTool, draftTool } from '../../resolve/guess/tool.ts';

const BASES: Record<Basis, string> = {
  profile: 'from its profile',
  name: 'guessed from its name',
  description: 'guessed from its description',
  arguments: 'guessed from its arguments',
  annotations: "guessed from the server's own annotations",
  method: 'guessed from its method',
  nothing: 'unclassified, so it asks. Write what it does.',
};

export function linesOfTool({ name, description, basis, declared, warnings }: DraftedTool): string[] {
  const guess = comment(BASES[basis]);
  const members = entries(declared).flatMap((line) => {
    if (line.startsWith('verbs:')) return `${line} ${guess}`;
    if (!line.startsWith('money:')) return line;
    return [
      `${line} ${comment('guessed: check the unit')}`,
      comment('once: [supplier, invoice] # name the arguments that identify a payment, and it is never made twice'),
    ];
  });
  const needsReading = basis === 'nothing' || basis === 'method' || warnings.length > 0;
  return [
    // The words come second, so that they cannot be taken for an editor's directive.
    ...(needsReading && description.trim() ? [comment(`It says: ${quoted(description)}`)] : []),
    ...warnings.map((warning) => comment(`WARNING: it ${warning}.`)),
    ...(declared.pin && members.length === 2
      ? [`${inline(name)}: ${inline(declared)} ${guess}`]
      : [`${inline(name)}:`, ...indented(members)]),
  ];
}

/** A service that is not in the configuration yet. */
export interface DraftedService {
  readonly name: string;
  /** Its keys besides `tools`. */
  readonly settings: object;
  readonly tools: readonly DraftedTool[];
  /** The folders that its grant covers, absolute. */
  readonly folders: readonly string[];
  /** What else its grant needs, for the server's own resources. */
  readonly extra: { readonly resources: readonly string[]; readonly verbs: readonly Verb[] };
  readonly warnings: readonly string[];
}
