import type { Command } from 'commander';
import { sharedKeys } from '../../engine/admin/operator.ts';
import { act, configOf, namedTenant, type ReasonFlag, show, withReason } from '../command.ts';
import { table } from '../output.ts';

const admin = () => import('../../engine/admin/secrets.ts');

export function addSecretKey(group: Command): void {
  group.hook('preAction', () => {
    if (namedTenant(group) !== undefined) throw sharedKeys('Leave out --tenant');
  });

  const create = group.command('new').description('write a new key file, which nothing uses yet');
  create.option('--out <folder>', 'write it here, and not in the folder of keys');
  create.action(async ({ out }: { out?: string }) => {
    const { createSecret, readSecret } = await import('../../deployment/keys.ts');
    const file = createSecret(out ?? (await configOf(create)).keys, false);
    const next =
      'Back it up, and put it in the folder of keys of every replica. Then run "procura keys secret rotate".';
    await show(create, { json: { id: readSecret(file).id, file }, text: () => `Wrote ${file}\n${next}` });
  });

  const rotate = withReason(group.command('rotate [id]').description('encrypt with the new key, in every process'));
  act<ReasonFlag>(rotate, async (tenant, [given], options) => {
    const id = await (await admin()).rotateSecret(tenant, given, options);
    const text = `The secret key is now ${id}. Earlier ones are accepted until "procura keys secret retire".`;
    return { json: { id }, text: () => text };
  });

  const retire = withReason(
    group.command('retire').description('encrypt all that is stored anew, and end the earlier keys'),
  );
  retire.option('--force', 'do not wait for calls that were reserved under them');
  act<ReasonFlag & { force?: boolean }>(retire, async (tenant, _, options) => {
    const json = await (await admin()).retireSecrets(tenant, options);
    const lines = [
      `Only ${json.current} is accepted now. Values encrypted anew: ${json.resealed}.`,
      'Remove the earlier key files from every replica. Keep a copy only for backups from before now.',
      'If one has leaked, also run "procura keys rotate --revoke" and "procura keys rotate --evidence --revoke".',
    ];
    return { json, text: () => lines.join('\n'), warnings: json.left.map((file) => `${file} could not be removed.`) };
  });

  act(group.command('list').description('list the keys, and how each stands'), async (tenant) => {
    const json = await (await admin()).listSecrets(tenant);
    const rows = json.map(({ id, state, file }) => [id, state, file ?? '']);
    return { json, text: () => table(['KEY', 'STATE', 'FILE'], rows, 'No keys.') };
  });
}
