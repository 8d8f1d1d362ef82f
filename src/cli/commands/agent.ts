import { basename } from 'node:path';
import { Argument, type Command, Option } from 'commander';
import { CLIENT_NAMES } from '../../gateways/agent/client.ts';
import { refusal } from '../../util/errors.ts';
import { namedConfig, repeated, waitFlag } from '../command.ts';
import { inboxOf } from './inbox.ts';
import { portFlag } from './serve.ts';

export function addAgent(program: Command): void {
  const run = program
    .command('run')
    .description('run a coding agent, or any command, confined and guarded')
    .usage('[options] [--] COMMAND...')
    .argument('<command...>', `${CLIENT_NAMES.join(', ')}, or another program, with its arguments`)
    .option('-y, --yes', 'accept the set-up without asking')
    .option(
      '--publish <port>',
      "let this machine reach a port of the sandbox, such as a development server's; repeatable",
      repeated,
    );
  run.action(async (words: string[], { yes, publish = [] }: { yes?: boolean; publish?: string[] }) => {
    const { currentRun } = await import('../../gateways/agent/relay.ts');
    if (currentRun()) throw refusal('SANDBOX_UNAVAILABLE', 'this is in the sandbox of "procura run" already');
    const { requireSandbox } = await import('../../gateways/agent/sandbox/requirements.ts');
    requireSandbox(words[0] as string);
    const client = CLIENT_NAMES.find((name) => name === basename(words[0] as string));
    const file = await (await import('../setup/coding/ensure.ts')).setUpToRun(namedConfig(run), client, { yes });
    const { runConfined } = await import('../../gateways/agent/sandbox/run.ts');
    process.exit(await runConfined({ file, words, client, published: publish.map(portFlag), inbox: inboxOf(file) }));
  });

  const hook = program
    .command('hook')
    .description("decide a coding agent's event on standard input, and answer in its dialect")
    .addArgument(new Argument('[client]').choices(CLIENT_NAMES))
    .usage('[options] <client>')
    .option('--wait <duration>', 'how long a call waits for an approval that the client cannot ask for (default: 50s)')
    .addOption(new Option('--host <socket>').hideHelp());
  hook.action(async (client: string | undefined, { wait, host }: { wait?: string; host?: string }) => {
    const config = namedConfig(hook);
    if (host && config)
      return (await import('../../gateways/agent/daemon.ts')).serveHooks(host, config, inboxOf(config));
    if (client === undefined) return hook.error("error: missing required argument 'client'");
    await (await import('../../gateways/agent/hook.ts')).hook({ client, waitMs: waitFlag(wait ?? true), config });
  });
}

/** All that follows the program's name in `procura run claude -p …` is that program's, as it is after `--`. */
export function withEndOfOptions(args: readonly string[]): string[] {
  const afterOptions = (from: number) => {
    let at = from;
    while (/^-(?!-$)/.test(args[at] ?? '')) at += /^--(config|tenant|publish)$/.test(args[at] as string) ? 2 : 1;
    return at;
  };
  const command = afterOptions(0);
  const first = afterOptions(command + 1);
  return args[command] === 'run' && first < args.length && args[first] !== '--'
    ? args.toSpliced(first, 0, '--')
    : [...args];
}
