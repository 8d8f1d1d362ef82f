import { useQueries } from '@tanstack/react-query';
import { type ReactNode, useState } from 'react';
import type { GrantNode, GrantRow, TreePage, TreePlace } from '../../../src/server/views/contract.ts';
import { get, isRefusal } from '../lib/api.ts';
import { counted, fullTime, grouped, span } from '../lib/format.ts';
import { Link, pathTo, queryOf, usePlace } from '../lib/router.tsx';
import { useAim } from '../lib/steady.ts';
import { GrantBadge } from '../parts/badges.tsx';
import { TimeLeft } from '../parts/figures.tsx';
import { Icon } from '../parts/icon.tsx';
import { Badge } from '../parts/layout.tsx';
import { Loaded, Problem } from '../parts/loaded.tsx';
import { spelled, Text } from '../parts/text.tsx';
import { ShortBudgets, ShortSpending } from './budgets.tsx';

const EVERY_MS = 5000;

/** Deeper rows are indented no further, and name their parent. */
const MAX_INDENTS = 4;

export const hasEnded = ({ status }: Pick<GrantNode, 'status'>): boolean =>
  status === 'revoked' || status === 'superseded' || status === 'expired';

type Filter = { search: string; only: string | undefined };

/** The first page and each that a person has asked for, as one list. */
function usePages(filter: Filter) {
  const [places, setPlaces] = useState<TreePlace[]>([{}]);
  const queries = useQueries({
    queries: places.map((place) => {
      const path = `/console/api/grants${queryOf({ ...filter, ...place })}`;
      return { queryKey: [path], queryFn: () => get<TreePage>(path), refetchInterval: EVERY_MS };
    }),
  });
  const pages = queries.flatMap(({ data, error }) => (data && !isRefusal(error) ? data : []));
  const isAsked = (place: TreePlace) => places.some((each) => queryOf(each) === queryOf(place));
  return {
    first: queries[0] as (typeof queries)[number],
    loaded: pages.length,
    failure: queries.find(({ data, error }) => error && !data)?.error ?? null,
    grants: new Map(pages.flatMap(({ grants }) => grants).map((grant) => [grant.id, grant])),
    /** By parent, where its list goes on. */
    more: new Map(pages.flatMap(({ more }) => more.filter((each) => !isAsked(each)).map((each) => [each.under, each]))),
    load: (place: TreePlace) => setPlaces([...places, place]),
  };
}

/** Give it a new `key` with a new filter. */
export function Tree({ empty, ...filter }: Filter & { empty: ReactNode }) {
  const { id: openId, params } = usePlace();
  const { first, loaded, failure, grants, more, load } = usePages(filter);
  const [folded, setFolded] = useState<ReadonlySet<string>>(new Set());

  // A new grant would push rows down, so it waits while they are aimed at.
  const { isAimedAt, watch } = useAim();
  const [admitted, setAdmitted] = useState({ loaded: 0, ids: new Set<string>() });
  const admit = () => setAdmitted({ loaded, ids: new Set(grants.keys()) });
  const shown = [...grants.values()].filter(({ id }) => admitted.ids.has(id) || id === openId);
  const waiting = grants.size - shown.length;
  if (loaded !== admitted.loaded || (waiting > 0 && !isAimedAt)) admit();
  const children = Map.groupBy(
    shown.sort((a, b) => a.seq - b.seq),
    ({ parent }) => parent,
  );

  function ancestorsOf({ parent }: GrantRow): GrantRow[] {
    const above = grants.get(parent ?? '');
    return above ? [...ancestorsOf(above), above] : [];
  }

  function toggle(id: string) {
    const next = new Set(folded);
    const place = more.get(id);
    if (place && !children.has(id)) load(place);
    else if (!next.delete(id)) next.add(id);
    setFolded(next);
  }

  function moreUnder(id: string | undefined) {
    const place = more.get(id);
    return (
      place && (
        <button type="button" className="more" onClick={() => load(place)}>
          Show more{id !== undefined && <span className="unshown"> delegated from {spelled(id)}</span>}
        </button>
      )
    );
  }

  function branch(grant: GrantRow): ReactNode {
    const { id, depth } = grant;
    const isOpen = children.has(id) && !folded.has(id);
    return (
      <li key={id}>
        <div className={id === openId ? 'grant open' : 'grant'}>
          {children.has(id) || more.has(id) || (grant.children > 0 && !filter.search && !filter.only) ? (
            <button
              type="button"
              className="twig"
              aria-label={`Delegated from ${spelled(id)}`}
              aria-expanded={isOpen}
              onClick={() => toggle(id)}
            >
              <Icon name="right" />
            </button>
          ) : (
            <span className="twig leaf" />
          )}
          <Cells grant={grant} ancestors={ancestorsOf(grant)} view={params.get('view') ?? undefined} />
        </div>
        {isOpen && (
          <ul className={depth >= MAX_INDENTS ? 'flat' : undefined}>
            {children.get(id)?.map(branch)}
            {more.has(id) && <li className="rest">{moreUnder(id)}</li>}
          </ul>
        )}
      </li>
    );
  }

  return (
    <Loaded query={first}>
      {() =>
        grants.size === 0 && more.size === 0 && !failure ? (
          empty
        ) : (
          <div {...watch}>
            <ul className="tree" aria-label="Delegation tree">
              {children.get(undefined)?.map(branch)}
            </ul>
            <Problem error={failure} />
            <p className="card-note spread">
              <span role="status">
                {counted(shown.length, 'grant')}
                {more.size > 0 && ' so far'}
              </span>
              {waiting > 0 && (
                <button type="button" className="more" onClick={admit}>
                  Show {grouped(waiting)} new
                </button>
              )}
              {moreUnder(undefined)}
            </p>
          </div>
        )
      }
    </Loaded>
  );
}

function Cells({ grant, ancestors, view }: { grant: GrantRow; ancestors: GrantRow[]; view: string | undefined }) {
  const { id, actor, principal, parent, depth, status, children, origin, calls, verbs, startsAt, endsAt } = grant;
  return (
    <>
      <div className="name">
        <Link to={pathTo('grants', id, { view })} className="covering">
          <Text>{id}</Text>
        </Link>{' '}
        {status !== 'active' && <GrantBadge status={status} />}{' '}
        {origin && (
          <Badge tone="plain">
            {origin.isConsent ? 'Consent to' : 'Template'} {origin.template}
          </Badge>
        )}{' '}
        {children > 0 && <Badge tone="plain">{grouped(children)} delegated</Badge>}
        <small className="clipped">
          <Text>{parent ? actor.id : `${actor.id} for ${principal.id}`}</Text> · {verbs.join(', ')}
        </small>
        {parent && depth > MAX_INDENTS && (
          <small className="clipped">
            Level {depth + 1}, from <Text>{parent}</Text>
          </small>
        )}
      </div>
      <div className="budgets">
        <ShortSpending grant={grant} />
        <ShortBudgets grant={grant} ancestors={ancestors} />
      </div>
      <div className="left">
        {hasEnded(grant) ? (
          'Ended'
        ) : status === 'scheduled' && startsAt ? (
          <time dateTime={startsAt} title={fullTime(startsAt)}>
            Starts in {span(Date.parse(startsAt) - Date.now())}
          </time>
        ) : (
          <TimeLeft until={endsAt} />
        )}
        <small>
          {calls.limit === undefined
            ? counted(calls.used, 'call')
            : `${grouped(calls.used)} of ${counted(calls.limit, 'call')}`}
        </small>
      </div>
    </>
  );
}
