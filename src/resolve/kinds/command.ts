/** `{ command: ARGUMENT }`: a shell command. */
import * as z from 'zod';
import { VERBS } from '../../core/grants/verbs.ts';
import { commandResource } from '../../core/request/command.ts';
import type { Resolver } from '../../core/request/resolver.ts';
import { argumentPath, strict } from '../../util/fields.ts';
import { valueAt } from '../../util/json.ts';

export const command = strict({
  command: argumentPath,
  cwd: argumentPath.optional(),
  base: z.string().optional(),
}).transform(
  ({ command: argument }): Resolver => ({
    kind: 'command',
    reads: [argument],
    finds: VERBS,
    shape: { parts: [], deep: true },
    ifMissing: 'refuse',
    resolve(args, { workspace }) {
      const summary = workspace.mask(String(valueAt(args, argument)));
      const words = summary.split(' ');
      return {
        effects: [{ verbs: ['execute'], resources: [commandResource(words)], command: words }],
        rewrites: [],
        summary,
      };
    },
  }),
);
