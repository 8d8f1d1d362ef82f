import { useMutation } from '@tanstack/react-query';
import type { Passkey } from '../../../src/server/console/passkeys.ts';
import { post, route } from '../lib/api.ts';
import { assertion, enrol } from '../lib/passkeys.ts';
import { logOut, useSession } from '../lib/session.ts';
import { Confirm, type Entered, Input, Opens } from '../parts/dialog.tsx';
import { Ago, Instant } from '../parts/figures.tsx';
import { Icon } from '../parts/icon.tsx';
import { Card, Field, Fields, Notice, PageHead, Table } from '../parts/layout.tsx';
import { Problem } from '../parts/loaded.tsx';
import { Text } from '../parts/text.tsx';
import { Chips } from '../parts/value.tsx';

export function AddPasskey() {
  const hasOne = useSession().passkeys.length > 0;
  async function add(entered: Entered) {
    await enrol(entered('name') ?? 'Passkey');
    return 'Passkey added';
  }
  return (
    <Opens name="Add a passkey" look="primary">
      {(close) => (
        <Confirm title="Add a passkey" action="Add" change={add} onClose={close}>
          <p>
            {hasOne
              ? 'You first confirm with a passkey that you have, and then make the new one.'
              : 'Your device will ask for your fingerprint, face or PIN.'}
          </p>
          <Input
            name="name"
            label="Name"
            hint="To tell it from your others."
            placeholder="Work laptop"
            maxLength={60}
          />
        </Confirm>
      )}
    </Opens>
  );
}

function PasskeyRow({ passkey: { id, name, createdAt, lastUsedAt } }: { passkey: Passkey }) {
  async function remove() {
    const confirmation = await assertion(route`/console/api/passkeys/${id}/challenge`);
    await post(route`/console/api/passkeys/${id}/remove`, { confirmation });
    return 'Passkey removed';
  }
  return (
    <tr>
      <td>
        <Text>{name}</Text>
      </td>
      <td data-label="Added">
        <Ago time={createdAt} />
      </td>
      <td data-label="Last used">{lastUsedAt ? <Ago time={lastUsedAt} /> : 'Never'}</td>
      <td className="actions">
        <Opens name="Remove" look="wary">
          {(close) => (
            <Confirm title="Remove this passkey" action="Remove" isDangerous change={remove} onClose={close}>
              <p>
                <Text>{name}</Text> can then approve nothing. You confirm this with any of your passkeys.
              </p>
            </Confirm>
          )}
        </Opens>
      </td>
    </tr>
  );
}

export function AccountPage() {
  const { id, tenant, roles, verified, expiresAt, passkeys } = useSession();
  const leaving = useMutation({ mutationFn: logOut });
  return (
    <div className="stack narrow">
      <PageHead title="Account">
        <button type="button" className="button" onClick={() => leaving.mutate()}>
          <Icon name="leave" />
          Log out
        </button>
      </PageHead>
      <Problem error={leaving.error} />
      <Card title="Session">
        <div className="section">
          <Fields>
            <Field name="Person">
              <Text>{id}</Text>
            </Field>
            <Field name="Tenant">
              <Text>{tenant}</Text>
            </Field>
            <Field name="Roles">
              <Chips items={roles} />
            </Field>
            <Field name="Ends">
              <Instant time={expiresAt} />
            </Field>
          </Fields>
          {!verified && (
            <Notice tone="info">
              This is an account of the operating system. Its answer satisfies no rule that names approvers or a quorum.
            </Notice>
          )}
        </div>
      </Card>
      <Card title="Passkeys" aside={<AddPasskey />}>
        {passkeys.length === 0 ? (
          <p className="card-note">You have none yet. A rule can demand one for its approvals.</p>
        ) : (
          <Table label="Passkeys" columns={['Name', 'Added', 'Last used', 'Actions']}>
            {passkeys.map((passkey) => (
              <PasskeyRow key={passkey.id} passkey={passkey} />
            ))}
          </Table>
        )}
      </Card>
    </div>
  );
}
