import type { Command } from 'commander';
import { refusal } from '../../util/errors.ts';
import { formatInstant } from '../../util/time.ts';
import { durationFlag, listed, repeated } from '../command.ts';

export interface GrantFlags {
  id?: string;
  principal?: string;
  actor?: string;
  allow?: string[];
  on?: string[];
  for?: string;
  until?: string;
  purpose?: string[];
  tool?: string[];
  calls?: string;
  budget?: string[];
  quota?: string[];
  depth?: string;
}

const BUDGETS = '"500 EUR", "500 EUR per 7d" or "5000 EUR per month in Europe/Berlin with USD at 0.92"';
const QUOTAS = '"100 calls per 1h" or "2000000 tokens per day in UTC"';

export const withGrantFlags = (command: Command): Command =>
  command
    .argument('[file]', 'an AADP statement in JSON or YAML; or give flags')
    .option('--actor <id>', 'the agent that gets the grant')
    .option('--allow <verbs>', 'verbs, such as read,update', listed)
    .option('--on <resource>', 'a resource or a path, such as "./work/**"; repeat for more', repeated)
    .option('--for <duration>', 'how long it lasts, such as 8h')
    .option('--until <time>', 'when it expires, such as 2027-01-31T17:00:00Z')
    .option('--id <id>', 'its id (default: a random one)')
    .option('--purpose <purposes>', 'the purposes that it serves', listed)
    .option('--tool <tools>', 'only these tools, as service/tool', listed)
    .option('--calls <count>', 'at most this many calls')
    .option('--budget <budget>', `such as ${BUDGETS}; repeat for more`, repeated)
    .option('--quota <quota>', `such as ${QUOTAS}; repeat for more`, repeated)
    .option('--depth <levels>', 'how many levels of sub-agents it may delegate to');

const misused = (detail: string) => refusal('ARGUMENTS_INVALID', detail);

/** The file to read, or the statement that the flags spell out. */
export function grantInput(
  file: string | undefined,
  flags: GrantFlags,
  nowMs: number,
  rootFor?: () => string,
): string | object {
  const { id, principal, actor, allow, on, until, purpose, tool, calls, budget, quota, depth } = flags;
  const given = [id, principal, actor, allow, on, flags.for, until, purpose, tool, calls, budget, quota, depth].some(
    (flag) => flag !== undefined,
  );
  if (file !== undefined && given) throw misused('give a file or flags, not both');
  if (file !== undefined) return file;
  if (flags.for !== undefined && until !== undefined) throw misused('give --for or --until, not both');
  const needed = rootFor
    ? { '--actor': actor, '--allow': allow, '--on': on, '--for': flags.for ?? until }
    : { '--actor': actor };
  const missing = Object.entries(needed).flatMap(([flag, value]) => (value === undefined ? [flag] : []));
  if (missing.length > 0) {
    throw misused(
      `give a file, or ${missing.join(', ')}.\nFor example: --actor agent:coder --allow read,update --on "./work/**" --for 8h`,
    );
  }
  const limits = {
    calls: count('--calls', calls),
    tools: tool,
    budgets: budget?.map(parseBudget),
    quotas: quota?.map(parseQuota),
  };
  const levels = count('--depth', depth);
  return {
    authority_id: id,
    principal: principal ?? rootFor?.(),
    actor,
    aars_actions: allow,
    resources: on,
    purposes: purpose,
    limits: Object.values(limits).some((limit) => limit !== undefined) ? limits : undefined,
    delegation: levels ? { redelegation: true, max_depth: levels } : undefined,
    expires_at: flags.for === undefined ? until : formatInstant(nowMs + durationFlag('--for', flags.for)),
  };
}

function count(flag: string, text: string | undefined): number | undefined {
  if (text !== undefined && !/^\d{1,15}$/.test(text)) throw misused(`${flag} must be a whole number`);
  return text === undefined ? undefined : Number(text);
}

function parseBudget(text: string): object {
  const [stated = '', rated] = text.split(/\swith\s+(.*)/is);
  const [, amount, currency, period] = /^\s*([^\sa-z]+)\s*([a-z]{3})\s*(?:(?:per\s|\/)\s*(\S.*))?$/i.exec(stated) ?? [];
  const rates = rated
    ?.split(/,\s+|\s+and\s+/i)
    .map((each) => /^(\S+)\s+at\s+(\S+)$/i.exec(each.trim())?.slice(1) ?? []);
  if (!amount || rates?.some(({ length }) => length === 0)) throw misused(`--budget must be written like ${BUDGETS}`);
  if (rates && new Set(rates.map(([code]) => code?.toUpperCase())).size < rates.length)
    throw misused('--budget has two rates for one currency');
  return { amount, currency, ...parsePeriod(period), rates: rates && Object.fromEntries(rates) };
}

function parseQuota(text: string): object {
  const [, amount, unit, period] =
    /^\s*(\d{1,15})\s*([a-z][\w-]*)(?:(?:\s+per\s|\s*\/)\s*(\S.*))?\s*$/i.exec(text) ?? [];
  if (!amount) throw misused(`--quota must be written like ${QUOTAS}`);
  return { amount: Number(amount), unit, ...parsePeriod(period) };
}

/** A day or a week without a zone is a rolling window. */
function parsePeriod(text: string | undefined): object {
  const [per, time_zone] = text?.trim().split(/\s+in\s+(.*)/is) ?? [];
  const isWindow = per && !time_zone && /^[a-z]/i.test(per) && !/^(P\S*\d|month|quarter|year)/i.test(per);
  return { per: isWindow ? `1 ${per}` : per, time_zone };
}
