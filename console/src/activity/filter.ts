import { exactPeriod } from '../lib/period.ts';

/** The filters that are typed in besides the search, with what their fields show. */
export const FIELDS = {
  tool: { label: 'Tool', placeholder: 'Any', list: 'tools' },
  actor: { label: 'Agent', placeholder: 'Any' },
  principal: { label: 'Principal', placeholder: 'Any' },
  grant: { label: 'Grant', placeholder: 'Any' },
  since: { label: 'Since', placeholder: '2h, or 2027-01-31' },
  until: { label: 'Until', placeholder: 'Now' },
};

export const TYPED = ['q', ...Object.keys(FIELDS)] as ('q' | keyof typeof FIELDS)[];

export type Filter = Partial<Record<(typeof TYPED)[number] | 'kind', string | undefined>>;

export const filterIn = (params: URLSearchParams): Filter =>
  Object.fromEntries(['kind', ...TYPED].map((name) => [name, params.get(name)?.trim() || undefined]));

/** As the server takes it. */
export const applied = (filter: Filter): Filter => ({ ...filter, ...exactPeriod(filter) });
