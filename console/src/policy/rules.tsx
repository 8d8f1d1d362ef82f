import { keepPreviousData } from '@tanstack/react-query';
import type { ChangeEvent } from 'react';
import type { PolicyView, RulesPage, ToolSummary } from '../../../src/server/views/contract.ts';
import { counted, grouped } from '../lib/format.ts';
import { useRead } from '../lib/queries.ts';
import { Link, navigate, pathTo, queryOf, usePlace } from '../lib/router.tsx';
import { Input, Select } from '../parts/dialog.tsx';
import { Badge, Card } from '../parts/layout.tsx';
import { Loaded } from '../parts/loaded.tsx';
import { RuleCard } from '../parts/rule.tsx';
import { spelled, Text } from '../parts/text.tsx';
import { keyOf, roleOf, useVersions, VersionSelect } from './version.tsx';

const ASKED = ['digest', 'version', 'rule', 'q', 'tool', 'effect', 'page'] as const;

type Asked = { [Name in (typeof ASKED)[number]]?: string | undefined };

const addressOf = (asked: Asked) => pathTo('policy', undefined, asked);

/** The rules of the version that the address names, or else of the newest in force. */
export function Rules({ view }: { view: PolicyView }) {
  const { params } = usePlace();
  const asked: Asked = Object.fromEntries(ASKED.map((name) => [name, params.get(name) || undefined]));
  const { digest, version: named, ...search } = asked;
  const versions = useVersions(view) ?? [];
  // Several versions can have the same rules.
  const serving = view.mode === 'bundles' ? view.serving.find((each) => !digest || each.digest === digest) : undefined;
  const version = named ?? serving?.version.toString() ?? digest ?? versions.map(keyOf)[0];
  const { data: tools = [] } = useRead<ToolSummary[]>('/console/api/tools', { everyMs: false });
  const query = useRead<RulesPage>(`/console/api/policy/rules${queryOf({ version, ...search })}`, {
    enabled: version !== undefined,
    everyMs: false,
    placeholderData: keepPreviousData,
  });
  if (version === undefined) return null;

  const shown = query.data;
  const listed = !shown || versions.some((each) => keyOf(each) === keyOf(shown)) ? versions : [shown, ...versions];
  const chosen = listed.find((each) => keyOf(each) === version) ?? shown;
  const role = shown && roleOf(view, shown);
  const apply = ({ target: { name, value } }: ChangeEvent<HTMLInputElement | HTMLSelectElement>) => {
    const cleared = name === 'version' ? { digest: undefined } : { rule: undefined };
    navigate(addressOf({ ...asked, ...cleared, page: undefined, [name]: value }), { replace: true });
  };
  const state = shown && (
    <Badge tone={role === 'in force' ? 'good' : 'plain'}>This version is {role ?? 'not in force'}</Badge>
  );
  return (
    <Card title="Rules" aside={state}>
      <search className="section rule-search" aria-label="Rules">
        <VersionSelect
          name="version"
          label="Version"
          view={view}
          versions={listed}
          value={chosen ? keyOf(chosen) : ''}
          onChange={apply}
        >
          {!chosen && <option value="" />}
        </VersionSelect>
        <Input
          type="search"
          name="q"
          label="Search rules"
          placeholder="A name, or any text"
          value={search.q ?? ''}
          onChange={apply}
        />
        <Select name="tool" label="Tool" value={search.tool ?? ''} onChange={apply}>
          <option value="">Any</option>
          {[...new Set([...tools.map(({ tool }) => tool), search.tool ?? []].flat())].map((tool) => (
            <option key={tool} value={tool}>
              {spelled(tool)}
            </option>
          ))}
        </Select>
        <Select name="effect" label="Effect" value={search.effect ?? ''} onChange={apply}>
          <option value="">Any</option>
          <option value="allow">Allows</option>
          <option value="approval_required">Asks for approval</option>
          <option value="deny">Denies</option>
        </Select>
      </search>
      <Loaded query={query}>{(page) => <Found found={page} asked={asked} />}</Loaded>
    </Card>
  );
}

function Found({ found, asked }: { found: RulesPage; asked: Asked }) {
  const { rules, total, matching, digest } = found;
  const isSearched = [asked.rule, asked.q, asked.tool, asked.effect].some(Boolean);
  return (
    <div className="section">
      <p className="muted" role="status">
        {isSearched && `Found ${grouped(matching)} of `}
        {counted(total, 'rule')}. Where none applies, a call{' '}
        {found.default === 'allow' ? 'that its grant covers is allowed' : 'is denied'}.{' '}
        {isSearched && <Link to={addressOf({ digest: asked.digest, version: asked.version })}>Show all rules</Link>}
      </p>
      <Pages found={found} asked={asked} />
      <ul className="stack">
        {rules.map((rule) => (
          <RuleCard key={rule.name} rule={rule} to={addressOf({ digest, rule: rule.name })} />
        ))}
      </ul>
      <div className="spread">
        <small>
          Digest <Text mono>{digest}</Text>
        </small>
        <Link to={pathTo('policy', 'try', { version: keyOf(found) })} className="button quiet">
          Try a call
        </Link>
      </div>
    </div>
  );
}

function Pages({ found: { page, pages }, asked }: { found: RulesPage; asked: Asked }) {
  if (pages === 1) return null;
  // At either end a link stays, so that it keeps the focus.
  const turn = (name: string, to: number) => (
    <Link
      to={addressOf({ ...asked, page: String(to) })}
      className="button quiet"
      aria-disabled={to === page || undefined}
    >
      {name}
    </Link>
  );
  return (
    <nav className="rule-pages" aria-label="More rules">
      <span>
        Page {grouped(page)} of {grouped(pages)}
      </span>
      {turn('First', 1)}
      {turn('Previous', Math.max(1, page - 1))}
      {turn('Next', Math.min(pages, page + 1))}
      {turn('Last', pages)}
    </nav>
  );
}
