import type { Diff, Progress } from '../../analysis/diff.ts';
import type { Released } from '../../analysis/releases.ts';
import type { BundleStatus, Rates, ReleaseStatus } from '../../analysis/status.ts';
import type { TestReport } from '../../analysis/test.ts';
import type { Placement } from '../../ledger/release.ts';
import { columns, table } from '../output.ts';

const BAR_WIDTH = 30;

export const paragraphs = (...parts: (string | false | undefined)[]): string => parts.filter(Boolean).join('\n\n');

const words = (kind: string): string => kind.replaceAll('_', ' ');

/** Draws on a terminal alone, and leaves nothing behind. */
export function progressBar(): Progress | undefined {
  if (!process.stderr.isTTY) return undefined;
  let shown = -1;
  return (records, total) => {
    const percent = Math.floor((100 * records) / total);
    if (percent === shown) return;
    shown = percent;
    const bar = '#'.repeat((BAR_WIDTH * percent) / 100).padEnd(BAR_WIDTH, '-');
    process.stderr.write(`\r\x1b[K${records < total ? `[${bar}] ${percent}% of ${total} records` : ''}`);
  };
}

export const describeTests = ({ passed, failed, fixtures, unreached }: TestReport): string =>
  paragraphs(
    fixtures.flatMap(({ place, name, problem }) => (problem ? `${place}: ${name}: ${problem}` : [])).join('\n'),
    unreached.length > 0 && `No fixture reaches: ${unreached.join(', ')}`,
    `Passed: ${passed}. Failed: ${failed}.`,
  );

export function describeDiff({ changes, fixtures, decisions, unreplayable, unknown, digest }: Diff): string {
  const rows = changes.map((group) => [
    words(group.kind) + (group.material ? ' *' : ''),
    `${group.tool} (${group.riskClass})`,
    `${group.from} > ${group.to}`,
    String(group.fixtures),
    String(group.decisions),
    group.rules.join(', '),
    group.examples[0] ?? '',
  ]);
  const material = changes.some((group) => group.material);
  return paragraphs(
    unknown > 0 &&
      `Recorded calls that cannot be replayed, and whose outcome may change: ${unknown}. That is material, and must be acknowledged.`,
    table(
      ['CHANGE', 'TOOL', 'OUTCOME', 'FIXTURES', 'DECISIONS', 'RULES', 'EXAMPLE'],
      rows,
      unknown > 0 ? '' : 'No outcome changes.',
    ),
    unreplayable.map((each) => `Not replayed: ${each.decisions}, because ${each.why}.`).join('\n'),
    `Fixtures: ${fixtures}. Decisions replayed: ${decisions}.${material ? ' Changes marked * are material.' : ''}\nDigest: ${digest}`,
  );
}

function placementRow(role: string, placement: Placement & Partial<BundleStatus>): string[] {
  const { version, tools, riskClasses, expiresAt, problem } = placement;
  const scope = [tools?.join(', '), riskClasses?.join(', ')].filter(Boolean).join(' at ') || 'all calls';
  const state = problem ? `${problem.detail} (${problem.code})` : expiresAt ? `expires ${expiresAt}` : '';
  return [role, `version ${version}`, scope, state];
}

const placements = ({ serving, shadow }: Omit<Released, 'revision'>): string =>
  columns([
    ...serving.map((each) => placementRow('decides', each)),
    ...(shadow ? [placementRow('shadow', shadow)] : []),
  ]);

export const describeRelease = (released: Released): string => `Release ${released.revision}\n${placements(released)}`;

const share = (count: number, rate: number | null) => (rate === null ? '-' : `${count} (${(100 * rate).toFixed(1)}%)`);

const ratesRow = (label: string, { decisions, denied, failed, denialRate, failureRate }: Rates) => [
  label,
  String(decisions),
  share(denied, denialRate),
  share(failed, failureRate),
];

export function describeStatus(status: ReleaseStatus): string {
  const { revision, releasedAt, problem, shadow, differences, before, after } = status;
  if (problem) return `Every call is refused: ${problem.detail} (${problem.code}).`;
  const rows = differences.map(({ kind, tool, from, to, decisions, example }) => [
    words(kind),
    tool,
    `${from} > ${to}`,
    String(decisions),
    example,
  ]);
  return paragraphs(
    `Release ${revision}, at ${releasedAt}\n${placements(status)}`,
    columns([['', 'DECISIONS', 'DENIED', 'DEPENDENCY FAILURES'], ratesRow('before', before), ratesRow('after', after)]),
    shadow &&
      table(['SHADOW', 'TOOL', 'OUTCOME', 'DECISIONS', 'EXAMPLE'], rows, 'No difference of the shadow is on record.'),
  );
}
