/** What a person is told, in no channel's format. Each value is one line, and may be an agent's text. */
import { subjectOf } from '../../core/records/readable.ts';
import { type Config, projectOf } from '../../deployment/config/checked.ts';
import { consoleUrl, isOneOfSeveral } from '../../deployment/config/origin.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { stateAt } from '../../ledger/approvals.ts';
import { type Approver, awaits, needsPasskey } from '../../ledger/approvers.ts';
import { type Approval, itemsOf } from '../../ledger/rows/approvals.ts';
import type { Reservation } from '../../ledger/rows/calls.ts';
import { toAmount, totalsOf } from '../../util/money.ts';
import { formatInstant } from '../../util/time.ts';
import { changedFactsOf } from '../changed-facts.ts';
import { changesSinceSeen } from '../last-seen.ts';
import { amounts, askers } from '../words.ts';
import { brief, type Row, wholeRequest, withoutSecrets } from './request.ts';

const MAX_LISTED = 10;

export interface Letter {
  /** It has nothing that an agent wrote. */
  readonly title: string;
  readonly lead: string;
  /** Enough to know what it is about. No argument and no fact. */
  readonly rows: readonly Row[];
  /** All that an answer would cover, if a message can show that. */
  readonly whole?: readonly Row[] | undefined;
  /** Present if the reader may answer on the strength of `whole`. */
  readonly answerable?: { readonly tenant: string; readonly approvalId: string; readonly digest: string } | undefined;
  /** A page of the console. It holds no credential. */
  readonly url: string;
}

const TITLES = {
  pending: 'Approval needed',
  approved: 'Approved',
  rejected: 'Rejected',
  expired: 'Expired',
  cancelled: 'Cancelled',
};

type Stage = keyof typeof TITLES;

/** That an approval was used, or has stood for its time, is no news. One that was erased is cancelled. */
export function stageOf(approval: Approval | undefined, nowMs: number): Stage {
  const state = approval ? stateAt(approval, nowMs) : 'cancelled';
  return state === 'used' || (state === 'expired' && approval?.standing) ? 'approved' : state;
}

function leadOf({ answers, expiresAtMs }: Approval, stage: Stage): string {
  const all = answers.map(({ by }) => by).join(', ');
  const sentences = {
    pending: `It expires at ${formatInstant(expiresAtMs)}.${all && ` So far approved by ${all}.`}`,
    approved: `Approved by ${all}.`,
    rejected: `Rejected by ${answers.at(-1)?.by}.`,
    expired: 'It expired, and its call did not run.',
    cancelled: 'It was cancelled or taken back, and needs no answer.',
  };
  return sentences[stage];
}

const itemsIn = (row: Approval | Reservation) =>
  'asks' in row ? itemsOf(row) : [{ resources: row.subject?.resources ?? [] }];

function headOf(row: Approval | Reservation): string {
  const money = amounts('asks' in row ? totalsOf(itemsOf(row)) : row.money.map(toAmount));
  return brief(money ? `${row.tool}, ${money}` : row.tool);
}

function aboutOf(config: Config, row: Approval | Reservation): string {
  const items = itemsIn(row).map((item) => ({ ...item, resources: item.resources.map(withoutSecrets) }));
  return brief(withoutSecrets(subjectOf(items, projectOf(config))));
}

const tenantRow = (config: Config): Row[] => (isOneOfSeveral(config) ? [['Tenant', config.tenant]] : []);

const rowsOf = (config: Config, row: Approval | Reservation): Row[] => [
  ...tenantRow(config),
  ['Actor', `${row.actor}, for ${row.principal}`],
  ['For', aboutOf(config, row)],
];

export async function approvalLetter(
  tenant: Tenant,
  id: string,
  approval: Approval | undefined,
  stage: Stage,
  reader: Approver,
): Promise<Letter> {
  const { config } = tenant;
  const url = consoleUrl(config, `approvals/${id}`);
  if (!approval) return { title: `${TITLES[stage]}: ${id}`, lead: 'It needs no answer.', rows: [], url };
  const whole = wholeRequest(approval);
  // Whoever approved this call before must not take it for the same.
  const changed = stage === 'pending' ? await changedFactsOf(tenant, approval) : undefined;
  const unseen = stage === 'pending' && !changed ? await changesSinceSeen(tenant, approval) : [];
  const fields = changed?.fields ?? [...new Set(unseen.map(({ field }) => field))];
  const since = changed ? 'it was approved' : 'an earlier call';
  const warning: Row[] = fields.length > 0 ? [[`CHANGED since ${since}`, brief(fields.join(', '))]] : [];
  const takesPasskey = needsPasskey(reader, approval);
  const isAwaited = stage === 'pending' && awaits(reader, approval);
  return {
    title: `${TITLES[stage]}: ${headOf(approval)}`,
    lead: leadOf(approval, stage) + (isAwaited && takesPasskey ? ' Your answer needs a passkey.' : ''),
    rows: [...warning, ...rowsOf(config, approval), ['Asked by', brief(askers(approval.asks, approval.precedents))]],
    whole: whole && [...warning, ...tenantRow(config), ...whole],
    answerable:
      whole && isAwaited && !takesPasskey
        ? { tenant: config.tenant, approvalId: id, digest: approval.digest }
        : undefined,
    url,
  };
}

export const holdLetter = (config: Config, hold: Reservation): Letter => ({
  title: `On hold: ${headOf(hold)}`,
  lead: 'Nobody knows whether this call took effect. Find out, and then commit or release it.',
  rows: [...rowsOf(config, hold), ['Cause', hold.cause ?? ''], ['Hold', hold.id]],
  url: consoleUrl(config, 'holds'),
});

export function summaryLetter(
  config: Config,
  waiting: readonly (Approval | Reservation)[],
  isReminder: boolean,
): Letter {
  const approvals = waiting.filter((row) => 'asks' in row).length;
  const counts = Object.entries({ approval: approvals, hold: waiting.length - approvals })
    .filter(([, count]) => count > 0)
    .map(([noun, count]) => `${count} ${noun}${count > 1 ? 's' : ''}`);
  const listed = waiting.slice(0, MAX_LISTED);
  const which = listed.length < waiting.length ? `These are the oldest ${listed.length}.` : 'The oldest comes first.';
  return {
    title: `${isReminder ? 'Reminder: ' : ''}${counts.join(' and ')} waiting for you`,
    lead: isReminder ? which : `There are too many for a message each. ${which}`,
    rows: [
      ...tenantRow(config),
      ...listed.map((row): Row => ['asks' in row ? row.id : 'Hold', `${headOf(row)}, ${aboutOf(config, row)}`]),
    ],
    url: consoleUrl(config, approvals > 0 ? 'approvals' : 'holds'),
  };
}
