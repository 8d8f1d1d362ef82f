/** From a shell command to its effects. */
import { commandResource } from '../../core/request/command.ts';
import type { Resolved, Scope } from '../../core/request/resolver.ts';
import { Findings } from './findings.ts';
import { Unreadable } from './unknown.ts';
import { Walker } from './walk.ts';
import { hasMarks } from './words.ts';

const MAX_LENGTH = 1024 * 1024;

export function readCommand(text: string, cwd: string, scope: Scope): Pick<Resolved, 'effects' | 'steps'> {
  const found = new Findings(scope);
  let isRead = text.length <= MAX_LENGTH && !hasMarks(text);
  try {
    if (isRead) new Walker(found).script(text, { words: [], cwd, variables: new Map() });
  } catch (error) {
    // A RangeError is a path that the system would not follow.
    if (!(error instanceof Unreadable || error instanceof RangeError)) throw error;
    isRead = false;
  }
  const { effects, steps } = found;
  if (isRead && effects.length > 0) return { effects, steps };
  const command = found.shown([text.replaceAll('\0', ' ')]);
  const resources = [commandResource(command)];
  if (isRead && effects.length === 0) return { effects: [{ verbs: ['compute'], resources, command }] };
  // What was found before the limit may be worse than not knowing.
  return { effects: [...effects, { verbs: ['execute'], resources, traits: ['unreadable'], command }] };
}
