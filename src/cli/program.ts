import { Command } from 'commander';
import { visibleLines } from '../util/text.ts';
import { addAgent } from './commands/agent.ts';
import { addApprovals } from './commands/approvals.ts';
import { addBlocks } from './commands/blocks.ts';
import { addCheck } from './commands/check.ts';
import { addConsole } from './commands/console.ts';
import { addDoctor } from './commands/doctor.ts';
import { addEvidence } from './commands/evidence.ts';
import { addExplain } from './commands/explain.ts';
import { addGrants } from './commands/grants.ts';
import { addHolds } from './commands/holds.ts';
import { addIdentity } from './commands/identity.ts';
import { addInit } from './commands/init.ts';
import { addInspect } from './commands/inspect.ts';
import { addKeys } from './commands/keys.ts';
import { addLog } from './commands/log.ts';
import { addLogin } from './commands/login.ts';
import { addMcp } from './commands/mcp.ts';
import { addPasskeys } from './commands/passkeys.ts';
import { addPayments } from './commands/payments.ts';
import { addPolicy } from './commands/policy.ts';
import { addServe } from './commands/serve.ts';
import { addStore } from './commands/store.ts';
import { addTenants } from './commands/tenants.ts';
import { addToken } from './commands/token.ts';
import { addWrap } from './commands/wrap.ts';
import { completeHelp } from './help.ts';
import { bold, hasColour } from './output.ts';

const COMMANDS = [
  addAgent,
  addInit,
  addWrap,
  addLogin,
  addMcp,
  addServe,
  addConsole,
  addCheck,
  addDoctor,
  addExplain,
  addPolicy,
  addGrants,
  addBlocks,
  addApprovals,
  addHolds,
  addPayments,
  addLog,
  addEvidence,
  addInspect,
  addTenants,
  addToken,
  addIdentity,
  addKeys,
  addPasskeys,
  addStore,
];

export function createProgram(): Command {
  const program = new Command('procura')
    .description('Runtime authorization for AI agents')
    .option('--config <file>', 'the configuration (default: $PROCURA_CONFIG, or the nearest procura.yaml)')
    .option('--tenant <name>', "in place of the configuration's")
    .option('--json', 'print results as JSON')
    .configureHelp({ showGlobalOptions: true, styleTitle: bold })
    .configureOutput({
      outputError: (text, write) => write(visibleLines(text)),
      getOutHasColors: () => hasColour(process.stdout),
      getErrHasColors: () => hasColour(process.stderr),
    })
    .exitOverride();

  for (const add of COMMANDS) add(program);
  completeHelp(program);
  return program;
}
