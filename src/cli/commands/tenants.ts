import type { Command } from 'commander';
import type { TenantAdmin, TenantChange } from '../../engine/admin/tenants.ts';
import { refusal } from '../../util/errors.ts';
import { namedTenant, type ReasonFlag, type Result, repeated, sharedOf, show, withReason } from '../command.ts';
import { fields, table } from '../output.ts';

interface Bringing extends ReasonFlag {
  secret?: string[];
  removeSecret?: string[];
}

type Args = [name: string, file: string | undefined];

function manage<Options>(command: Command, work: (admin: TenantAdmin, args: Args, flags: Options) => Promise<Result>) {
  command.action(async () => {
    if (namedTenant(command) !== undefined)
      throw refusal('ARGUMENTS_INVALID', 'these commands take the name as an argument, and no --tenant');
    const { openDeployment } = await import('../../deployment/deployment.ts');
    const { TenantAdmin } = await import('../../engine/admin/tenants.ts');
    const shared = await sharedOf(command);
    const deployment = await openDeployment(shared);
    try {
      const admin = new TenantAdmin(shared, deployment);
      await show(command, await work(admin, command.processedArgs as Args, command.opts() as Options));
    } finally {
      await deployment.store.close();
    }
  });
}

/** A secret is read from the environment, since other users can see a command's arguments. */
function secretIn(name: string): [string, string] {
  if (name.includes('='))
    throw refusal('ARGUMENTS_INVALID', '--secret takes only the name of a variable that holds it');
  const value = process.env[name];
  if (value === undefined) throw refusal('ARGUMENTS_INVALID', `--secret: the variable ${name} is not set`);
  return [name, value];
}

async function changeIn(file: string | undefined, { secret = [], removeSecret = [] }: Bringing): Promise<TenantChange> {
  const { fileSource } = await import('../../util/files.ts');
  return {
    settings: ((file && fileSource(file, 'CONFIGURATION_INVALID').value) || {}) as TenantChange['settings'],
    secrets: Object.fromEntries([...secret.map(secretIn), ...removeSecret.map((name) => [name, null])]),
  };
}

const shown = (tenant: Awaited<ReturnType<TenantAdmin['show']>>, isWhole = false): Result => ({
  json: tenant,
  async text() {
    const brings = Object.keys(tenant.settings);
    const head = fields([
      ['Tenant', tenant.name],
      ['Id', tenant.id],
      ['Source', tenant.source],
      ['Brings', brings.join(', ') || undefined],
      ['Secrets', tenant.secrets.join(', ') || undefined],
    ]);
    if (!isWhole || brings.length === 0) return head;
    return `${head}\n\n${(await import('yaml')).stringify(tenant.settings).trimEnd()}`;
  },
});

export function addTenants(program: Command): void {
  const group = program.command('tenants').description('add, change and remove tenants, with no restart');
  const bringing = (name: string, description: string) =>
    withReason(group.command(`${name} <name> [settings]`).description(description)).option(
      '--secret <name>',
      'store the value of this environment variable as a secret of the tenant',
      repeated,
    );

  manage(group.command('list').description('list them'), async (admin) => {
    const tenants = await admin.list();
    const rows = tenants.map(({ name, id, source }) => [name, id, source]);
    return { json: tenants, text: () => table(['TENANT', 'ID', 'SOURCE'], rows, 'No tenants.') };
  });
  manage<Bringing>(bringing('add', 'add one, with the settings of a file'), async (admin, [name, file], flags) =>
    shown(await admin.add(name, await changeIn(file, flags), { reason: flags.reason })),
  );
  manage(
    group.command('show <name>').description('show its settings, and the names of its secrets'),
    async (admin, [name]) => shown(await admin.show(name), true),
  );
  manage<Bringing>(
    bringing('change', 'replace the settings that a file has, and secrets').option(
      '--remove-secret <name>',
      'forget a secret',
      repeated,
    ),
    async (admin, [name, file], flags) =>
      shown(await admin.change(name, await changeIn(file, flags), { reason: flags.reason })),
  );
  manage<ReasonFlag>(
    withReason(group.command('remove <name>').description('end it and all its credentials; its evidence stays')),
    async (admin, [name], { reason }) => {
      const json = await admin.remove(name, { reason });
      const id = json.id === name ? `${name}~1` : json.id;
      return { json, text: () => `Removed ${name}. Its evidence stays, under --tenant ${id}.` };
    },
  );
  manage<ReasonFlag>(
    withReason(group.command('restore <id>').description('bring back a tenant whose file was lost by accident')),
    async (admin, [id], { reason }) => {
      const { generationOf, nameOf } = await import('../../deployment/config/platform.ts');
      if (nameOf(id) === id) throw refusal('ARGUMENTS_INVALID', `say which tenant of that name, as in ${id}~1`);
      return shown(await admin.restore(nameOf(id), generationOf(id), { reason }));
    },
  );
}
