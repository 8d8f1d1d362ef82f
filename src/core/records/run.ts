/** What a record of a coding agent's run counts as, on its timeline and in the log's index. */
import { WRITES } from '../grants/verbs.ts';
import type { DecisionEntry, EvidenceRecord } from './record.ts';

export const DEEDS = ['command', 'read', 'write', 'host', 'mcp', 'subagent', 'prompt', 'refusal', 'mask'] as const;

export type Deed = (typeof DEEDS)[number];

type Touch = Record<'verbs' | 'resources', readonly string[]>;

/** The resources that each of these is about, and the verbs that count. */
const TOUCHES: readonly (readonly [deed: Deed, scheme: RegExp, verbs?: readonly string[]])[] = [
  ['read', /^file:/, ['read', 'discover', 'query']],
  ['write', /^file:/, WRITES],
  ['host', /^(https?|wss?|tcp|ssh|git|s?ftp):\/\/[^/]/],
];

/** The files that a call reads or writes, or the addresses that it reaches. */
export function touchedBy({ items = [], verbs = [] }: DecisionEntry, deed: Deed): string[] {
  const [, scheme, wanted] = TOUCHES.find(([each]) => each === deed) ?? [];
  if (!scheme) return [];
  return items
    .flatMap(({ effects, resources }): readonly Touch[] => effects ?? [{ verbs, resources }])
    .filter((effect) => !wanted || effect.verbs.some((verb) => wanted.includes(verb)))
    .flatMap(({ resources }) => resources.filter((uri) => scheme.test(uri)));
}

/** Each `entry` is a line of the whole timeline. A call that waited for a person is decided twice, and is one entry. */
export function deedsOf(record: EvidenceRecord): (Deed | 'entry')[] {
  if (!('run' in record)) return [];
  if (record.type === 'reply.masked') return ['entry', 'mask'];
  if (record.type !== 'decision') return [];
  const { tool, effect, actor, askedIn } = record;
  if (askedIn) return effect === 'deny' ? ['refusal'] : [];
  const is: Partial<Record<Deed, boolean | undefined>> = {
    command: tool === 'agent/shell',
    mcp: !tool.startsWith('agent/'),
    subagent: tool === 'agent/delegate' || actor?.startsWith('subagent:'),
    prompt: effect === 'approval_required',
    refusal: effect === 'deny',
  };
  return ['entry', ...DEEDS.filter((deed) => is[deed] || touchedBy(record, deed).length > 0)];
}
