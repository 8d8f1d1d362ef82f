import { Command } from 'commander';
import { visibleLines } from '../util/text.ts';
import { addAgent } from './agent.ts';
import { addApprovals } from './approvals.ts';
import { addBlocks } from './blocks.ts';
import { addCheck } from './check.ts';
import { addConsole, addPasskeys } from './console.ts';
import { addDoctor } from './doctor.ts';
import { addEvidence } from './evidence.ts';
import { addExplain } from './explain.ts';
import { addGrants } from './grants.ts';
import { completeHelp } from './help.ts';
import { addHolds } from './holds.ts';
import { addIdentity } from './identity.ts';
import { addInit } from './init.ts';
import { addInspect } from './inspect.ts';
import { addLog } from './log.ts';
import { addLogin } from './login.ts';
import { addMcp } from './mcp.ts';
import { bold, hasColour } from './output.ts';
import { addPayments } from './payments.ts';
import { addPolicy } from './policy.ts';
import { addServe } from './serve.ts';
import { addStore } from './store.ts';
import { addTenants } from './tenants.ts';
import { addWrap } from './wrap.ts';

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
  addIdentity,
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
