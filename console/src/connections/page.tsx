import { useMutation } from '@tanstack/react-query';
import { useEffect } from 'react';
import type { Connection } from '../../../src/server/console/connections.ts';
import { ApiError, post, route } from '../lib/api.ts';
import { client, SLOW_MS, useRead } from '../lib/queries.ts';
import { navigate, usePlace } from '../lib/router.tsx';
import { Confirm, Opens } from '../parts/dialog.tsx';
import { Ago } from '../parts/figures.tsx';
import { Badge, Card, Empty, PageHead, Table, type Tone } from '../parts/layout.tsx';
import { Problem } from '../parts/loaded.tsx';
import { Text } from '../parts/text.tsx';

const PATH = '/console/api/connections';

const STATES: Record<Connection['state'], { name: string; tone: Tone }> = {
  connected: { name: 'Connected', tone: 'good' },
  lapsed: { name: 'Ended', tone: 'warn' },
  none: { name: 'Not connected', tone: 'plain' },
};

/** Those that need an account or have one, and the one that a refusal has linked to. */
export function useConnections(linked?: string) {
  const { data, error } = useRead<Connection[]>(PATH, { everyMs: SLOW_MS });
  const connections = data?.filter(
    ({ service, isNeeded, state }) => isNeeded || state !== 'none' || service === linked,
  );
  return { connections, error };
}

async function begin(service: string): Promise<void> {
  location.assign((await post<{ url: string }>(route`/console/api/connections/${service}/begin`)).url);
}

async function finish({ service, answer }: { service: string | undefined; answer: string }): Promise<void> {
  if (service === undefined) throw new ApiError(400, 'This login has expired. Connect again.');
  await post(route`/console/api/connections/${service}/finish`, { answer });
  await client.invalidateQueries({ queryKey: [PATH] });
}

function ConnectionRow({ connection, onConnect }: { connection: Connection; onConnect(): void }) {
  const { service, state, connectedAt } = connection;
  async function disconnect() {
    const { isRevoked } = await post<{ isRevoked: boolean }>(route`/console/api/connections/${service}/disconnect`);
    return isRevoked ? 'Disconnected' : 'Disconnected here. End the access at the service too.';
  }
  return (
    <tr>
      <td>
        <Text>{service}</Text>
      </td>
      <td data-label="Account">
        <Badge tone={STATES[state].tone}>{STATES[state].name}</Badge>
      </td>
      <td data-label="Since">{state === 'connected' && connectedAt && <Ago time={connectedAt} />}</td>
      <td className="actions">
        {state === 'connected' ? (
          <Opens name="Disconnect" look="wary">
            {(close) => (
              <Confirm
                title="Disconnect this account"
                action="Disconnect"
                isDangerous
                change={disconnect}
                onClose={close}
              >
                <p>
                  No agent can then use <Text>{service}</Text> for you, until you connect again.
                </p>
              </Confirm>
            )}
          </Opens>
        ) : (
          <button type="button" className="button primary" onClick={onConnect}>
            Connect
          </button>
        )}
      </td>
    </tr>
  );
}

export function ConnectionsPage() {
  const { id } = usePlace();
  const { connections, error } = useConnections(id);
  const beginning = useMutation({ mutationFn: begin });
  const { mutate: conclude, ...finishing } = useMutation({ mutationFn: finish });
  useEffect(() => {
    const answer = new URLSearchParams(location.hash.slice(1)).get('answer');
    if (answer === null) return;
    navigate(location.pathname + location.search, { replace: true });
    conclude({ service: id, answer });
  }, [id, conclude]);
  return (
    <div className="stack narrow">
      <PageHead title="Connections" about="Your own accounts, which only agents that act for you can use." />
      <Problem error={beginning.error ?? finishing.error ?? error} />
      {connections?.length === 0 && (
        <div className="card">
          <Empty icon="key" title="No service needs an account" />
        </div>
      )}
      {connections && connections.length > 0 && (
        <Card title="Services">
          <Table label="Connections" columns={['Service', 'Account', 'Since', 'Actions']}>
            {connections.map((each) => (
              <ConnectionRow key={each.service} connection={each} onConnect={() => beginning.mutate(each.service)} />
            ))}
          </Table>
        </Card>
      )}
    </div>
  );
}
