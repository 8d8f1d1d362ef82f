import { type SubmitEvent, useState } from 'react';
import { navigate, pathTo, queryOf } from '../lib/router.tsx';
import { enteredIn, Input, Select } from '../parts/dialog.tsx';
import { FilterButtons, isWide, Unapplied } from '../parts/filtering.tsx';
import { STATES } from './words.ts';

const TYPED = { key: 'Business key', actor: 'Agent', grant: 'Grant' } as const;
const DATES = { since: 'From', until: 'To' } as const;
/** These have a field only while the address has them. */
const RARE = { principal: 'Principal', tool: 'Tool', timeZone: 'Time zone' } as const;

const NAMES = [...Object.keys({ ...TYPED, ...DATES, ...RARE }), 'state'];

export type Filter = Record<string, string | undefined>;

const filterOf = (read: (name: string) => string | null | undefined): Filter =>
  Object.fromEntries(NAMES.map((name) => [name, read(name) || undefined]));

export const filterIn = (params: URLSearchParams): Filter => filterOf((name) => params.get(name));

/** The address may also have a month, an instant or a duration, which a date's field could not show. */
const typeOf = (value = '') => (/^(\d{4}-\d\d-\d\d)?$/.test(value) ? 'date' : 'text');

export function Filters({ filter }: { filter: Filter }) {
  const isFiltered = Object.values(filter).some(Boolean);
  const texts = [...Object.entries(TYPED), ...Object.entries(RARE).filter(([name]) => filter[name])];
  const [isUnapplied, setUnapplied] = useState(false);
  const draftIn = (form: HTMLFormElement) => filterOf(enteredIn(form));
  function apply(event: SubmitEvent<HTMLFormElement>) {
    event.preventDefault();
    navigate(pathTo('payments', undefined, draftIn(event.currentTarget)));
  }
  return (
    <form
      className="card filters payment-filters"
      onSubmit={apply}
      onChange={({ currentTarget }) => setUnapplied(queryOf(draftIn(currentTarget)) !== queryOf(filter))}
    >
      <details open={isFiltered || isWide()}>
        <summary>Filters</summary>
        <div className="fieldrow">
          {texts.map(([name, label]) => (
            <Input key={name} name={name} label={label} defaultValue={filter[name]} placeholder="Any" />
          ))}
          <Select name="state" label="State" defaultValue={filter.state}>
            <option value="">Any</option>
            {Object.entries(STATES).map(([state, { name }]) => (
              <option key={state} value={state}>
                {name}
              </option>
            ))}
          </Select>
          {Object.entries(DATES).map(([name, label]) => (
            <Input key={name} name={name} label={label} type={typeOf(filter[name])} defaultValue={filter[name]} />
          ))}
          <FilterButtons page="payments" isFiltered={isFiltered} isUnapplied={isUnapplied} />
        </div>
      </details>
      <Unapplied when={isUnapplied} />
    </form>
  );
}
