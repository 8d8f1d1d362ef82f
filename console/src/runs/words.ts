import type { Deed, RunSummary } from '../../../src/server/views/contract.ts';
import type { IconName } from '../parts/icon.tsx';

export const DEEDS: Record<Deed, { name: string; one: string; icon: IconName }> = {
  command: { name: 'Commands', one: 'command', icon: 'terminal' },
  write: { name: 'File changes', one: 'file change', icon: 'pen' },
  read: { name: 'File reads', one: 'file read', icon: 'file' },
  host: { name: 'Calls to hosts', one: 'call to a host', icon: 'globe' },
  mcp: { name: 'MCP calls', one: 'MCP call', icon: 'arrow' },
  subagent: { name: 'Sub-agent calls', one: 'sub-agent call', icon: 'agent' },
  prompt: { name: 'Prompts', one: 'prompt', icon: 'inbox' },
  refusal: { name: 'Refusals', one: 'refusal', icon: 'cross' },
  mask: { name: 'Masks', one: 'mask', icon: 'shield' },
};

export const DEED_ORDER = Object.keys(DEEDS) as Deed[];

/** `procura doctor` sends a client's hook the events of calls that nobody makes. */
export const titleOf = ({ run, client = 'A program' }: Pick<RunSummary, 'run' | 'client'>): string =>
  run.startsWith('doctor-') ? `procura doctor, as ${client}` : client;

export const guardOf = ({ isConfined }: Pick<RunSummary, 'isConfined'>): string =>
  isConfined ? 'In the sandbox' : 'Hooks alone';
