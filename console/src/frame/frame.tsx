import { type ComponentType, useEffect } from 'react';
import type { Inbox } from '../../../src/server/views/contract.ts';
import { AccountPage } from '../account/page.tsx';
import { ActivityPage } from '../activity/page.tsx';
import { ApprovalsPage } from '../approvals/page.tsx';
import { ConnectionsPage, useConnections } from '../connections/page.tsx';
import { GrantsPage } from '../grants/page.tsx';
import { Halted } from '../grants/status.tsx';
import { HoldsPage } from '../holds/page.tsx';
import { isRefusal } from '../lib/api.ts';
import { useIsOverdue } from '../lib/clock.ts';
import { grouped } from '../lib/format.ts';
import { SLOW_MS, useRead } from '../lib/queries.ts';
import { Link, pathTo, usePlace } from '../lib/router.tsx';
import { useSession } from '../lib/session.ts';
import { Brand, Icon, type IconName } from '../parts/icon.tsx';
import { Awaited, Empty, Notice, PageHead } from '../parts/layout.tsx';
import { spelled, Text } from '../parts/text.tsx';
import { Toasts } from '../parts/toast.tsx';
import { PaymentsPage } from '../payments/page.tsx';
import { PolicyPage } from '../policy/page.tsx';
import { RunsPage } from '../runs/page.tsx';
import { Fallback } from './fallback.tsx';

const PAGES = new Map<string, ComponentType>([
  ['approvals', ApprovalsPage],
  ['grants', GrantsPage],
  ['activity', ActivityPage],
  ['payments', PaymentsPage],
  ['runs', RunsPage],
  ['holds', HoldsPage],
  ['policy', PolicyPage],
  ['connections', ConnectionsPage],
  ['account', AccountPage],
]);

const NoPage = () => (
  <>
    <PageHead title="Not found" />
    <Empty icon="search" title="There is no such page">
      <Link to={pathTo('approvals')}>Go to Approvals</Link>
    </Empty>
  </>
);

const useOpenPage = () => usePlace().page || 'approvals';

function NavLink({ icon, name, count }: { icon: IconName; name: string; count?: number | undefined }) {
  const page = name.toLowerCase();
  return (
    <Link to={pathTo(page)} aria-current={useOpenPage() === page ? 'page' : undefined}>
      <Icon name={icon} />
      {name}
      {count ? <span className="count">{grouped(count)}</span> : null}
    </Link>
  );
}

function Tenant() {
  const { tenant, tenants } = useSession();
  const page = useOpenPage();
  if (tenants.length < 2) {
    return (
      <p className="tenant">
        <small>Tenant </small>
        <Text>{tenant}</Text>
      </p>
    );
  }
  // Loading the page anew leaves nothing of one tenant's in view of the next.
  const open = (name: string) => location.assign(pathTo(page, undefined, { tenant: name }));
  return (
    <label className="tenant">
      <small>Tenant</small>
      <select value={tenant} onChange={({ target }) => open(target.value)}>
        {tenants.map((name) => (
          <option key={name} value={name}>
            {spelled(name)}
          </option>
        ))}
      </select>
    </label>
  );
}

export function Frame({ failure }: { failure: string | undefined }) {
  const { id, roles, observe, oversees, movesMoney } = useSession();
  const page = useOpenPage();
  const inbox = useRead<Inbox>('/console/api/approvals', { refetchIntervalInBackground: true });
  const isSilent = useIsOverdue(inbox.isFetching) || (inbox.error !== null && !isRefusal(inbox.error));
  const awaited = inbox.data?.approvals.filter(({ awaitsViewer }) => awaitsViewer).length ?? 0;
  const holds = useRead<{ count: number }>('/console/api/holds/count', { enabled: oversees, everyMs: SLOW_MS });
  const { connections = [] } = useConnections();
  const Page = PAGES.get(page) ?? NoPage;
  useEffect(() => {
    if (page) scrollTo(0, 0);
  }, [page]);
  return (
    <div className={observe ? 'frame observing' : 'frame'}>
      <header className="side">
        <a className="skip button" href="#main">
          Skip to the page
        </a>
        <Brand />
        <Tenant />
        <nav aria-label="Pages">
          <NavLink icon="inbox" name="Approvals" count={inbox.data?.total} />
          <NavLink icon="tree" name="Grants" />
          <NavLink icon="pulse" name="Activity" />
          {movesMoney && <NavLink icon="banknote" name="Payments" />}
          {oversees && <NavLink icon="pause" name="Holds" count={holds.data?.count} />}
          {oversees && <NavLink icon="shield" name="Policy" />}
          {connections.length > 0 && <NavLink icon="key" name="Connections" />}
        </nav>
        <Link to={pathTo('account')} className="me" aria-current={page === 'account' ? 'page' : undefined}>
          <span className="avatar">
            <Icon name="person" />
          </span>
          <span className="who">
            <span className="unshown">Account of </span>
            <Text>{id}</Text>
            <small>{roles.join(', ') || 'principal'}</small>
          </span>
        </Link>
      </header>
      <main id="main">
        {observe && (
          <p className="observe" role="alert">
            <Icon name="eye" />
            <span>
              <strong>Observe mode.</strong> Rules, limits and approvals stop no call.
            </span>
          </p>
        )}
        <div className="page">
          <Halted />
          {failure !== undefined && (
            <Notice
              tone={failure === 'spent' ? 'info' : 'warn'}
              title={failure === 'spent' ? 'That link has been used, or has expired' : 'That login did not succeed'}
            >
              You are still logged in as <Text>{id}</Text>.
            </Notice>
          )}
          <Awaited value={awaited}>
            <Fallback key={page}>
              <Page />
            </Fallback>
          </Awaited>
        </div>
        {isSilent && (
          <p className="offline" role="alert">
            <Icon name="warning" />
            The server is not answering. What you see may be out of date.
          </p>
        )}
        <Toasts />
      </main>
    </div>
  );
}
