/** `{ command: ARGUMENT }`: a shell command. */
import * as z from 'zod';
import { VERBS } from '../../core/grants/verbs.ts';
import type { Resolver } from '../../core/request/resolver.ts';
import { invalidArgument, readArgument } from '../../core/request/template.ts';
import { argumentPath, strict } from '../../util/fields.ts';
import { valueAt } from '../../util/json.ts';
import { absolutePath } from '../paths.ts';
import { readCommand } from '../shell/read.ts';

const entry = strict({ command: argumentPath, cwd: argumentPath.optional(), base: z.string().optional() });

const commandResolver = ({ command: argument, cwd, base }: z.output<typeof entry>): Resolver => ({
  kind: 'command',
  reads: cwd ? [argument, cwd] : [argument],
  finds: VERBS,
  shape: { parts: [], deep: true },
  ifMissing: 'refuse',
  withFolders: (absolute) => commandResolver({ command: argument, cwd, base: base && absolute(base) }),
  resolve(args, scope) {
    const text = valueAt(args, argument);
    if (typeof text !== 'string') throw invalidArgument(argument, text === undefined ? 'is missing' : 'must be text');
    const folder = (cwd && valueAt(args, cwd)) ?? '';
    if (typeof folder !== 'string') throw invalidArgument(cwd ?? [], 'must be text');
    const from = readArgument(cwd ?? argument, () => absolutePath(folder || '.', base ?? scope.workspace.root));
    return { ...readCommand(text, from, scope), rewrites: [], summary: scope.workspace.mask(text) };
  },
});

export const command = entry.transform(commandResolver);
