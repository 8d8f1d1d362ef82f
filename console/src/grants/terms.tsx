import type { Limits } from '../../../src/core/grants/statement.ts';
import type { ToolSummary } from '../../../src/server/views/contract.ts';
import { counted, grouped } from '../lib/format.ts';
import { periodOf, ratesOf } from '../parts/budget.tsx';
import { Instant } from '../parts/figures.tsx';
import { Field, Fields } from '../parts/layout.tsx';
import { Chips } from '../parts/value.tsx';

/** The part of an AADP statement that is put into words. */
interface Statement {
  resources: string[];
  aars_actions: string[];
  purposes?: string[];
  limits?: Limits;
  delegation?: { redelegation?: boolean; max_depth?: number };
  expires_at: string;
}

export function Terms({ statement, tools }: { statement: object; tools: ToolSummary[] }) {
  const { resources, aars_actions, purposes, limits = {}, delegation = {}, expires_at } = statement as Statement;
  const budgets = limits.budgets?.map((budget) =>
    [`${grouped(budget.amount)} ${budget.currency} ${periodOf(budget)}`, ...ratesOf(budget)].join(', '),
  );
  const quotas = limits.quotas?.map((quota) => `${grouped(quota.amount)} ${quota.unit} ${periodOf(quota)}`);
  const bounds = Object.entries(limits.args ?? {}).map(([tool, each]) => `${tool} ${JSON.stringify(each)}`);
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
        {delegation.redelegation ? `Up to ${counted(delegation.max_depth ?? 0, 'level')} further` : 'Not permitted'}
      </Field>
      <Field name="Expires">
        <Instant time={expires_at} />
      </Field>
    </Fields>
  );
}
