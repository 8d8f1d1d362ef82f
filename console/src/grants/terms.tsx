import type { ReactNode } from 'react';
import type { ArgumentLimit, ChildDraft, Statement } from '../../../src/core/grants/statement.ts';
import type { ToolSummary } from '../../../src/server/views/contract.ts';
import { counted, grouped } from '../lib/format.ts';
import { periodOf, ratesOf } from '../parts/budget.tsx';
import { Instant } from '../parts/figures.tsx';
import { Field, Fields } from '../parts/layout.tsx';
import { Chips } from '../parts/value.tsx';

interface Props {
  /** A template has only some of its members. */
  statement: Pick<Statement, 'resources' | 'aars_actions'> &
    Partial<Pick<Statement, 'purposes' | 'limits' | 'expires_at'>> & { delegation?: ChildDraft['delegation'] };
  tools: ToolSummary[];
  /** Further lines. */
  children?: ReactNode;
}

const boundsOf = ({ in: among, min, max }: ArgumentLimit): string =>
  [among && `one of ${among.join(', ')}`, min !== undefined && `at least ${min}`, max !== undefined && `at most ${max}`]
    .filter(Boolean)
    .join(' and ');

export function Terms({ statement, tools, children }: Props) {
  const { resources, aars_actions, purposes, limits = {}, delegation = {}, expires_at } = statement;
  const budgets = limits.budgets?.map((budget) =>
    [`${grouped(budget.amount)} ${budget.currency} ${periodOf(budget)}`, ...ratesOf(budget)].join(', '),
  );
  const quotas = limits.quotas?.map((quota) => `${grouped(quota.amount)} ${quota.unit} ${periodOf(quota)}`);
  const bounds = Object.entries(limits.args ?? {}).flatMap(([tool, each]) =>
    Object.entries(each).map(([name, limit]) => `${name} of ${tool} is ${boundsOf(limit)}`),
  );
  return (
    <Fields>
      <Field name="Tools">
        <Chips items={tools.map(({ tool }) => tool)} />
      </Field>
      <Field name="Verbs">
        <Chips items={aars_actions} />
      </Field>
      <Field name="Resources">
        <Chips items={resources} />
      </Field>
      <Field name="Purposes">{purposes && <Chips items={purposes} />}</Field>
      <Field name="Arguments">{bounds.length > 0 && <Chips items={bounds} />}</Field>
      <Field name="Budgets">
        {budgets ? <Chips items={budgets} /> : tools.some(({ spends }) => spends) && 'No limit of its own'}
      </Field>
      <Field name="Quotas">{quotas && <Chips items={quotas} />}</Field>
      <Field name="Call limit">{limits.calls !== undefined && grouped(limits.calls)}</Field>
      <Field name="Delegation">
        {delegation.redelegation ? `Up to ${counted(delegation.max_depth ?? 1, 'level')} further` : 'Not permitted'}
      </Field>
      <Field name="Approvers">{limits.approvers && <Chips items={limits.approvers} />}</Field>
      <Field name="Expires">{expires_at && <Instant time={expires_at} />}</Field>
      {children}
    </Fields>
  );
}
