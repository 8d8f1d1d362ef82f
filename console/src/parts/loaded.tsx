import type { UseInfiniteQueryResult, UseQueryResult } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { isRefusal } from '../lib/api.ts';
import { plainly } from '../lib/messages.ts';
import { Empty, Notice } from './layout.tsx';
import { Text } from './text.tsx';

export const Loading = () => (
  <div className="loading" role="status" aria-label="Loading">
    <span />
    <span />
    <span />
    <span />
  </div>
);

const Message = ({ error }: { error: Error }) =>
  plainly(error.message)
    .split('\n')
    .map((line) => (
      <p key={line}>
        <Text>{line}</Text>
      </p>
    ));

export const Problem = ({ error }: { error: Error | null }) =>
  error && (
    <Notice tone="bad">
      <Message error={error} />
    </Notice>
  );

/** What was loaded stays up through an outage, which the frame reports. It goes once the server refuses it. */
export function Loaded<Data>({ query, children }: { query: UseQueryResult<Data>; children(data: Data): ReactNode }) {
  const { data, error, refetch } = query;
  if (data !== undefined && !isRefusal(error)) return children(data);
  if (!error) return <Loading />;
  return (
    <Empty icon="warning" title={isRefusal(error) ? 'This cannot be shown' : 'This could not be loaded'}>
      <Message error={error} />
      {!isRefusal(error) && (
        <button type="button" className="button" onClick={() => refetch()}>
          Try again
        </button>
      )}
    </Empty>
  );
}

/** Reads the next page of a list. It is never `disabled`, which would take the focus from it. */
export const NextPage = ({ of, children }: { of: UseInfiniteQueryResult; children: string }) =>
  of.hasNextPage && (
    <p className="card-note">
      <button type="button" className="more" onClick={() => of.isFetchingNextPage || of.fetchNextPage()}>
        {children}
      </button>
    </p>
  );
