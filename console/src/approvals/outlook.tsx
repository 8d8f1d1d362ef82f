import { useQuery } from '@tanstack/react-query';
import type { ApprovalDetail, OutlookView } from '../../../src/server/views/contract.ts';
import { get, route } from '../lib/api.ts';
import { Notice } from '../parts/layout.tsx';
import { Text } from '../parts/text.tsx';
import { FactChanges } from './changes.tsx';

const [FIRST_MS, LONGEST_MS] = [2000, 60_000];

const isWarning = (outlook: OutlookView | undefined) =>
  outlook?.would === 'be_refused' || outlook?.would === 'ask_again';

/** What would become of the call now. Each look may ask the systems of record, so a page that is left open looks ever less often. */
export function useOutlook({ approvalId, status, stands, itemCount }: ApprovalDetail) {
  const path = route`/console/api/approvals/${approvalId}/outlook`;
  const { data, isError, refetch } = useQuery({
    queryKey: [path, status],
    queryFn: () => get<OutlookView>(path),
    enabled: status === 'pending' || (status === 'approved' && !stands),
    gcTime: 0,
    refetchInterval: ({ state }) =>
      Math.ceil(itemCount / 10) *
      Math.min(LONGEST_MS, FIRST_MS * 1.4 ** (state.dataUpdateCount + state.errorUpdateCount)),
  });
  const outlook = isError ? undefined : data;

  /** Looks once more, and throws if there is a warning that the approver has not had before their eyes. */
  async function confirm(): Promise<void> {
    const { data: fresh } = await refetch();
    if (isWarning(fresh) && fresh?.would !== outlook?.would)
      throw new Error('This was not recorded. Read the new warning, and then answer again.');
  }
  return { outlook, confirm };
}

export function Warning({ outlook }: { outlook: OutlookView | undefined }) {
  if (!outlook || outlook.would === 'run') return null;
  const text = <Text>{outlook.text}</Text>;
  if (outlook.would === 'unknown') return <small>{text}</small>;
  return (
    <div role="alert">
      <Notice tone={isWarning(outlook) ? 'warn' : 'info'} title={text}>
        {outlook.changes.length > 0 && <FactChanges changes={outlook.changes} />}
      </Notice>
    </div>
  );
}
