import { toolsFor } from '../support/workload.js';
import { preparePeers } from './install.js';

/** For an engine with no index: the host keeps one for each tool, and picks it. */
async function sharded(engine, tools) {
  const shards = new Map();
  for (const tool of tools) shards.set(tool, await engine([tool]));
  return (input) => shards.get(input.tool)(input);
}

/** Each policy engine with the workload's rules, by name: those `tuned` to be as fast as they can, and the `others`. */
export async function policyEngines(scope) {
  preparePeers();
  const { agentGovernance } = await import('./agent-governance.js');
  const { casbin } = await import('./casbin.js');
  const { cedar } = await import('./cedar.js');
  const { hasOpa, opaServer, opaWasm } = await import('./opa.js');
  const tools = toolsFor();
  const withOpa = hasOpa();
  return {
    tuned: {
      'cedar-wasm': cedar(tools),
      ...(withOpa && { 'opa-wasm': await opaWasm(scope, tools) }),
      'casbin, an enforcer for each tool': await sharded(casbin, tools),
      'agent-governance-sdk, an engine for each tool': await sharded(agentGovernance, tools),
    },
    others: async () => ({
      ...(withOpa && { 'OPA over HTTP': await opaServer(scope, tools) }),
      'casbin, one enforcer': await casbin(tools),
      'agent-governance-sdk, one engine': agentGovernance(tools),
    }),
    notes: withOpa ? [] : ['Skipped OPA: put `opa` on PATH, or name it in OPA_BIN.'],
  };
}
