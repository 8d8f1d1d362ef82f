/** How a world ends: the faults stop, and what Procura says of its books is held against the model and the tool. */
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** Longer than the latest reply of the tool, and than a process takes to repeat a settlement. */
const CALM_MS = 3000;

async function replaceProcesses(world) {
  world.isSupervised = false;
  for (const process of [...world.processes]) process.crash();
  await world.clock.sleep(CALM_MS);
  await world.start(world.started[0].machine);
}

export async function audit(world) {
  const { clock, checker, people } = world;
  for (const process of world.processes) process.contactsLeft = Infinity;
  await world.resuming;
  do await clock.sleep(CALM_MS);
  while (clock.nowMs < world.troubledUntilMs + CALM_MS / 2);
  checker.calm();

  await replaceProcesses(world);
  for (const { client, operator, provider } of people) {
    const { tenant } = client;
    await provider.catchUp();
    checker.listed(tenant, await client.command('holds', ({ procura }) => procura.holds.list()));
    for (const id of checker.tenants[tenant].model.grants.keys())
      checker.used(tenant, await client.command('usage', ({ procura }) => procura.grants.usage(id)));
    await operator.reconcile();
  }
  checker.reconciled();

  for (const { client, operator } of people) await callsRunAgain(world, client, operator);
}

async function callsRunAgain(world, client, operator) {
  const { id: grant } = await operator.issue({ isAmple: true });
  const asked = { tool: 'transfer', args: { supplier: 's-1', cents: 1 }, grant };
  world.mishaps = 0;
  if ((await client.call(asked)).status === 'done') return;
  await world.resuming;
  const { status, reasonCodes } = await client.call(asked);
  if (status !== 'done') world.checker.violated('answers', `after the last fault, a call is ${status}: ${reasonCodes}`);
}

/** Exports each log to a real file, verifies that, and decides each of its calls again. */
export async function verifyOffline(world) {
  await replaceProcesses(world);
  const folder = mkdtempSync(join(tmpdir(), 'procura-sim-'));
  try {
    for (const { client } of world.people) {
      const file = join(folder, client.tenant);
      const verification = await client.command('export', async ({ procura: { evidence } }) => {
        await evidence.export(file);
        return evidence.verify(file, { key: await evidence.key(), replay: true });
      });
      world.checker.verified(client.tenant, verification);
    }
  } finally {
    rmSync(folder, { recursive: true });
  }
}
