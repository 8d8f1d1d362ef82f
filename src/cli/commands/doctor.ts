import { existsSync } from 'node:fs';
import type { Command } from 'commander';
import { configFile, configOf, REFUSED, show } from '../command.ts';
import { type Check, failed } from '../doctor/check.ts';
import { columns } from '../output.ts';

const NOT_SET_UP = failed(
  'set-up',
  'No coding agent is guarded here. Run "procura run claude", or "procura wrap claude" for hooks alone. Both take codex, gemini and opencode too.',
);

export function addDoctor(program: Command): void {
  const command = program
    .command('doctor')
    .description("prove with harmless calls that a coding agent's guards work, and name what is unguarded");
  command.action(async () => {
    const config = existsSync(configFile(command)) ? await configOf(command) : undefined;
    const checks = config?.hasCodingAgent ? await (await import('../doctor/examine.ts')).examine(config) : [NOT_SET_UP];
    const ok = checks.every(({ result }) => result !== 'failed');
    await show(command, { json: { ok, checks }, text: () => describe(checks), exitCode: ok ? 0 : REFUSED });
  });
}

function describe(checks: readonly Check[]): string {
  const count = (result: Check['result']) => checks.filter((each) => each.result === result).length;
  const rows = columns(checks.map(({ result, guard, detail }) => [result, guard, detail]));
  return `${rows}\n\nPassed: ${count('passed')}. Failed: ${count('failed')}. Unguarded: ${count('unguarded')}.`;
}
