import type { Command } from 'commander';
import type { Passkey } from '../../ledger/rows/identity.ts';
import { formatInstant } from '../../util/time.ts';
import { act, type ReasonFlag, withReason } from '../command.ts';
import { actToEnd } from '../ending.ts';
import { table } from '../output.ts';

const view = ({ id, person, name, rpId, createdAtMs, lastUsedAtMs }: Passkey) => ({
  passkeyId: id,
  person,
  name,
  host: rpId,
  createdAt: formatInstant(createdAtMs),
  lastUsedAt: lastUsedAtMs === undefined ? undefined : formatInstant(lastUsedAtMs),
});

export function addPasskeys(program: Command): void {
  const group = program.command('passkeys').description('see and reset the passkeys that people added in the console');

  act(group.command('list').description("list this tenant's passkeys"), async (tenant) => {
    const rows = await tenant.rows({ table: 'passkeys', by: 'all' });
    const json = rows.sort((a, b) => a.addedAtSeq - b.addedAtSeq).map(view);
    const cells = json.map((each) => [each.person, each.name, each.host, each.createdAt, each.lastUsedAt ?? 'never']);
    return { json, text: () => table(['PERSON', 'NAME', 'HOST', 'ADDED', 'LAST USED'], cells, 'No passkeys.') };
  });

  const resetting = group
    .command('reset <person>')
    .description("remove a person's passkeys and log them out, so that they can add a new one");
  actToEnd<ReasonFlag>(withReason(resetting), 'reset', 'each passkey', async (tenant, [person], { reason }) => {
    const { resetPasskeys } = await import('../../server/identity/admin.ts');
    const removed = await resetPasskeys(tenant, person, reason);
    return { json: removed.map(view), text: () => `${person} has no passkey now, and must log in again to add one.` };
  });
}
