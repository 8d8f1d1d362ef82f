import type { Verb } from '../../../src/core/grants/verbs.ts';
import { DAY_MS, HOUR_MS, MINUTE_MS } from '../../../src/util/time.ts';
import { counted } from '../lib/format.ts';

export const VERB_WORDS: Record<Verb, string> = {
  discover: 'See what there is',
  read: 'Read your data',
  query: 'Search your data',
  compute: 'Run calculations',
  create: 'Create things',
  update: 'Change things',
  append: 'Add to things',
  communicate: 'Send messages',
  publish: 'Publish',
  cancel: 'Cancel things',
  delete: 'Delete things',
  execute: 'Run programs',
  transact: 'Pay and move money',
  change_privilege: 'Change who may do what',
  issue_credential: 'Create keys and passwords',
  revoke_credential: 'Withdraw keys and passwords',
  terminate: 'Shut things down',
  delegate: 'Hand work to other agents',
  schedule: 'Schedule work for later',
  subscribe: 'Subscribe to updates',
  monitor: 'Keep watching for changes',
};

/** The longest first. */
export const lengthsUpTo = (mostMs: number): number[] => [
  mostMs,
  ...[90 * DAY_MS, 30 * DAY_MS, 7 * DAY_MS, DAY_MS, 8 * HOUR_MS, HOUR_MS, 15 * MINUTE_MS].filter((ms) => ms < mostMs),
];

export function lengthInWords(ms: number): string {
  if (ms % DAY_MS === 0) return counted(ms / DAY_MS, 'day');
  return ms % HOUR_MS === 0 ? counted(ms / HOUR_MS, 'hour') : counted(Math.ceil(ms / MINUTE_MS), 'minute');
}
