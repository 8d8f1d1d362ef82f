import { subjectOf } from '../../core/records/readable.ts';
import { projectOf } from '../../deployment/config/checked.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { noDecision } from '../../evidence/archived.ts';
import { DECISIONS, type Query } from '../../evidence/log.ts';
import { decisionDetail } from '../../server/views/decision.ts';
import { type Decision, newest } from '../../server/views/records.ts';
import { visible } from '../../util/text.ts';
import { REFUSED, type Result } from '../command.ts';
import { amounts, columns, fields } from '../output.ts';
import { describeWhy } from '../print/why.ts';

const MAX_OTHERS = 5;

/** Explains the newest call that has these words, and names a few others that have them. */
export async function explainRecorded(tenant: Tenant, find: string): Promise<Result> {
  const newestOf = async (query: Query) =>
    (await newest(tenant, { ...query, types: DECISIONS }, MAX_OTHERS + 1, (record) => record as Decision)).rows;
  const [named] = await newestOf({ decisionId: find });
  const [record, ...others] = named ? [named] : find.trim() ? await newestOf({ find }) : [];
  if (!record) throw await noDecision(tenant, `no recorded call has "${find}". To try a call, name it as SERVICE/TOOL`);
  const operator = { id: '', roles: ['operator' as const], groups: [], verified: false };
  const detail = await decisionDetail(tenant, operator, record.decisionId);
  const project = projectOf(tenant.config);
  const brief = ({ decisionId, time, effect, tool, items = [] }: Decision) => [
    decisionId,
    time,
    effect,
    tool,
    subjectOf(items, project),
  ];
  const { effect, reasonCodes } = record;
  return {
    json: { effect, ...detail, others: others.map(({ decisionId }) => decisionId) },
    exitCode: effect === 'allow' ? 0 : REFUSED,
    text: () =>
      [
        `${effect}${reasonCodes.length > 0 ? ` (${reasonCodes.join(', ')})` : ''}`,
        [detail.summary, ...detail.reasons].map(visible).join('\n'),
        fields([
          ['Decision', `${record.decisionId} at ${record.time}`],
          ['Call', `${record.tool} ${subjectOf(record.items ?? [], project)} ${amounts(detail.money)}`],
          ['Agent', record.actor && `${record.actor} for ${record.principal} (${record.grant})`],
          ...(detail.request?.answers ?? []).map(
            ({ said, by, at, note }) => ['Answer', `${said} by ${by} at ${at}${note ? `: ${note}` : ''}`] as const,
          ),
        ]),
        describeWhy(detail.why, project),
        columns(
          detail.steps.map(({ step, name, state, detail }) => [
            `${step} ${name.toLowerCase()}`,
            state.replace('_', ' '),
            detail,
          ]),
        ),
        others.length > 0 &&
          `Earlier calls that match ("procura log --find" lists all):\n${columns(others.map(brief))}`,
      ]
        .filter(Boolean)
        .join('\n\n'),
  };
}
