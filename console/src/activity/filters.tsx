import { type SubmitEvent, useState } from 'react';
import type { ToolSummary } from '../../../src/server/views/contract.ts';
import { useRead } from '../lib/queries.ts';
import { navigate, pathTo } from '../lib/router.tsx';
import { useSession } from '../lib/session.ts';
import { Input } from '../parts/dialog.tsx';
import { FilterButtons, isWide, Unapplied } from '../parts/filtering.tsx';
import { FIELDS, type Filter, TYPED } from './filter.ts';

/** What is in the fields. It follows the address, and whatever applies a filter applies all of it. */
export function useDraft(filter: Filter): [Filter, (draft: Filter) => void] {
  const of = JSON.stringify(filter);
  const [typed, setTyped] = useState({ of, draft: filter });
  if (typed.of !== of) setTyped({ of, draft: filter });
  return [typed.draft, (draft) => setTyped({ of, draft })];
}

interface Props {
  filter: Filter;
  draft: Filter;
  setDraft(draft: Filter): void;
}

export function Filters({ filter, draft, setDraft }: Props) {
  const { oversees } = useSession();
  const { data: tools = [] } = useRead<ToolSummary[]>('/console/api/tools', { enabled: oversees, everyMs: false });
  const names = Object.keys(FIELDS) as (keyof typeof FIELDS)[];
  const isUnapplied = TYPED.some((name) => (draft[name]?.trim() ?? '') !== (filter[name] ?? ''));
  const field = (name: (typeof TYPED)[number]) => ({
    name,
    value: draft[name] ?? '',
    onChange: ({ target }: { target: HTMLInputElement }) => setDraft({ ...draft, [name]: target.value }),
  });
  function apply(event: SubmitEvent) {
    event.preventDefault();
    navigate(pathTo('activity', undefined, draft));
  }
  return (
    <form className="filters" onSubmit={apply}>
      <div className="fieldrow">
        <Input
          {...field('q')}
          type="search"
          label="Find a call"
          placeholder="Part of an id, agent, tool, rule, reason, path, command or invoice"
          maxLength={1000}
        />
        <FilterButtons page="activity" isFiltered={Object.values(filter).some(Boolean)} isUnapplied={isUnapplied} />
      </div>
      <details open={names.some((name) => filter[name]) || isWide()}>
        <summary>More filters</summary>
        <div className="fieldrow">
          {names.map((name) => (
            <Input key={name} {...field(name)} {...FIELDS[name]} />
          ))}
        </div>
      </details>
      <datalist id="tools">
        {tools.map(({ tool }) => (
          <option key={tool} value={tool} />
        ))}
      </datalist>
      <Unapplied when={isUnapplied} />
    </form>
  );
}
