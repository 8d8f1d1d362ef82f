import { useInfiniteQuery } from '@tanstack/react-query';
import type { Inspection, InspectionPage } from '../../../src/server/views/contract.ts';
import { get } from '../lib/api.ts';
import { inWords } from '../lib/format.ts';
import { SLOW_MS, useRead } from '../lib/queries.ts';
import { queryOf } from '../lib/router.tsx';
import { Ago } from '../parts/figures.tsx';
import { Badge, Empty, Section, Table } from '../parts/layout.tsx';
import { GrantLink } from '../parts/links.tsx';
import { Loaded, NextPage } from '../parts/loaded.tsx';
import { Text } from '../parts/text.tsx';

const PATH = '/console/api/inspections';

/** AADP's names. */
const LEVELS: Record<string, string> = {
  I0: 'identity only',
  I1: 'capability declaration',
  I2: 'action receipt',
  I3: 'scoped audit log',
  I4: 'session-bounded state',
  I5: 'bounded persistent state',
  I6: 'cross-context private state',
  I7: 'full state',
};

const Result = ({ granted }: Pick<Inspection, 'granted'>) => (
  <Badge tone={granted ? 'good' : 'bad'}>{granted ? 'Disclosed' : 'Refused'}</Badge>
);

export function Inspections() {
  const query = useInfiniteQuery({
    queryKey: [PATH, 'pages'],
    queryFn: ({ pageParam }) => get<InspectionPage>(PATH + queryOf({ before: pageParam })),
    initialPageParam: undefined as string | undefined,
    getNextPageParam: ({ older }) => older?.toString(),
  });
  return (
    <Loaded query={query}>
      {({ pages }) => {
        const all = pages.flatMap(({ inspections }) => inspections);
        if (all.length === 0 && !query.hasNextPage) {
          return (
            <Empty icon="eye" title="No agent has been inspected">
              <p>When a service asks what an agent is, holds or has done, it shows here.</p>
            </Empty>
          );
        }
        return (
          <>
            <Table label="Inspections" columns={['Asked by', 'Agent', 'Asked for', 'Result', 'When']}>
              {all.map((inspection) => (
                <InspectionRow key={inspection.seq} {...inspection} />
              ))}
            </Table>
            <NextPage of={query}>Show older</NextPage>
          </>
        );
      }}
    </Loaded>
  );
}

function InspectionRow({ service, by, actor, grant, level, ceiling, purpose, granted, reasonCodes, time }: Inspection) {
  return (
    <tr>
      <td>
        <Text>{service}</Text>
        <small>{by && <Text>{by}</Text>}</small>
      </td>
      <td data-label="Agent">
        <span>
          <Text>{actor}</Text>
          <small>
            under <GrantLink id={grant} />
          </small>
        </span>
      </td>
      <td data-label="Asked for">
        <span>
          {level}, {LEVELS[level]}
          <small>
            The ceiling is {ceiling}. {purpose && <Text>{purpose}</Text>}
          </small>
        </span>
      </td>
      <td data-label="Result">
        <span>
          <Result granted={granted} />
          <small>{reasonCodes.map(inWords).join(', ')}</small>
        </span>
      </td>
      <td data-label="When">
        <Ago time={time} />
      </td>
    </tr>
  );
}

export function GrantInspections({ grant }: { grant: string }) {
  const query = useRead<InspectionPage>(PATH + queryOf({ grant }), { everyMs: SLOW_MS });
  return (
    <Section title="Latest inspections">
      <Loaded query={query}>
        {({ inspections }) =>
          inspections.length === 0 ? (
            <p className="muted">None</p>
          ) : (
            <ul className="stack tight">
              {inspections.slice(0, 10).map(({ seq, by, service, level, granted, time }) => (
                <li key={seq} className="spread">
                  <span>
                    <Text>{by ?? service}</Text>
                    <small>
                      {level}, {LEVELS[level]} · <Ago time={time} />
                    </small>
                  </span>
                  <Result granted={granted} />
                </li>
              ))}
            </ul>
          )
        }
      </Loaded>
    </Section>
  );
}
