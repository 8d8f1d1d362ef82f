import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { deployInUse, GRANT } from './deployment.js';
import { supplierService } from './suppliers.js';

const BIN = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));
const PROBE = new URL('../processes/cpu-probe.js', import.meta.url).href;

/** Starts `procura serve` in front of the bank's API. Its process answers each message with the CPU time it has used. */
export async function serve(scope, api, { store, deploy = deployInUse } = {}) {
  const facts = { supplier: { url: (await supplierService(scope)).url, max_age: '1h' } };
  const { configFile, procura } = await deploy(scope, {
    store,
    explain: true,
    // One agent makes every call, so its own limit would hide the server's.
    serve: { rate: 1_000_000 },
    service: { api },
    pay: { route: 'POST /suppliers/{supplier}/payments', facts },
  });
  await procura.close();
  const command = (...args) => [BIN, ...args, '--config', configFile];
  const token = execFileSync(process.execPath, command('token', GRANT, '--service', 'bank', '--for', '1h'));
  const args = [...process.execArgv, '--import', PROBE, ...command('serve', '--port', '0', '--json')];
  const child = scope.spawn(process.execPath, args, { stdio: ['pipe', 'pipe', 'inherit', 'ipc'] });
  const [line] = await once(createInterface(child.stdout), 'line');
  return { configFile, child, url: JSON.parse(line).url, token: String(token).trim() };
}
