/**
 * `procura run`. The sandbox is the boundary, and the client and its hooks lie inside it. This process stays outside with
 * the keys, the store and the MCP servers. All that reaches it from inside is the agent's claim.
 */

import { randomBytes, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import type { AddressInfo } from 'node:net';
import { homedir } from 'node:os';
import { basename, join } from 'node:path';
import { outOfForce } from '../../../core/grants/chain.ts';
import { quoteWord } from '../../../core/request/command.ts';
import type { Tool } from '../../../core/request/tool.ts';
import { keptFolder } from '../../../deployment/acceptance.ts';
import { AGENT_SERVICE } from '../../../deployment/config/coding-agent.ts';
import { findTool } from '../../../deployment/config/config.ts';
import { codingGrant } from '../../../engine/admin/coding-grants.ts';
import type { Engine } from '../../../engine/engine.ts';
import { recordRun } from '../../../engine/entries/hooked.ts';
import { realPath } from '../../../resolve/paths.ts';
import { isSameSecret } from '../../../util/crypto.ts';
import { ProcuraError, refusal } from '../../../util/errors.ts';
import { channel, type Peer } from '../channel.ts';
import type { Client, ClientName } from '../client.ts';
import { CLIENTS } from '../clients/index.ts';
import { Host } from '../host.ts';
import { consolePort, listeningPorts } from '../listeners.ts';
import type { Inbox } from '../notifier.ts';
import { Opened } from '../opened.ts';
import type { Opening, Run } from '../relay.ts';
import { confinementOf } from './confinement.ts';
import { newFolder, removeFolders } from './folders.ts';
import { CLI, Gateways } from './gateways.ts';
import { createHome, sourceOf } from './home.ts';
import { Logins } from './logins.ts';
import { showing } from './mounts.ts';
import { addressOf, addressOfUrl, Network } from './network.ts';
import { type Profile, profileOf } from './profile.ts';
import { HiddenFromGit, ignoreLines, repositoryAt } from './repository.ts';
import { programAt } from './requirements.ts';
import { startSandbox } from './start.ts';
import { Steps } from './steps.ts';
import { Supervisor } from './supervisor.ts';
import { Watch } from './watch.ts';

const LOOK_EVERY_MS = 250;
const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT', 'SIGWINCH'] as const;

export interface RunOptions {
  /** The configuration, accepted and with its grant issued. */
  readonly file: string;
  readonly words: readonly string[];
  readonly client: ClientName | undefined;
  readonly published: readonly number[];
  readonly inbox: Inbox;
}

/** What the sandbox is made from. Without a policy or a grant in force, there is none. */
export async function termsOf(engine: Engine) {
  const { config, tenant } = engine;
  const shell = findTool(config, `${AGENT_SERVICE}/shell`) as Tool;
  const policy = await engine.policies.source.current(shell);
  if (!('rulesFor' in policy)) throw new ProcuraError(policy);
  const { chain, blocks } = await engine.authorities.read(await codingGrant(tenant));
  const [reason] = outOfForce(chain.links, blocks, tenant.store.nowMs());
  if (reason?.code === 'GRANT_REVOKED')
    throw refusal(reason.code, `${reason.detail}.\nIssue a new one with "procura wrap --new-grant".`);
  if (reason) throw new ProcuraError([reason]);
  const site = engine.worksites.of(shell);
  return { config, policy, chain, site, places: site.places, repository: repositoryAt(config.folder) };
}

type Terms = Awaited<ReturnType<typeof termsOf>>;

/** Resolves to the program's exit code. */
export async function runConfined(options: RunOptions): Promise<number> {
  const opened = new Opened(options.file);
  const terms = await opened.use(termsOf);
  const program = programAt(options.words[0] as string) as string;
  const profile = profileOf({ ...terms, program });
  const hiddenFromGit = terms.repository && new HiddenFromGit(terms.repository, terms.config.state);
  removeFolders(false);
  try {
    const fixed = [...profile.mounts.fixed, realPath(terms.config.state)];
    // Where there is no repository yet, the agent may make one.
    const ignored =
      hiddenFromGit?.hide(profile.secrets, fixed) ?? ignoreLines(terms.places.root, [...profile.secrets, ...fixed]);
    return await supervise({ ...options, words: options.words.with(0, program) }, opened, terms, profile, ignored);
  } finally {
    hiddenFromGit?.restore();
    removeFolders(true);
  }
}

/** On macOS the agent can reach the console, so a login must not go to a file or a pipe, which it could read back. */
function toTerminal(text: string): void {
  process.stderr.write(process.platform === 'linux' || process.stderr.isTTY ? text : text.replace(/#login=\S+/, ''));
}

/** Makes the folders that the agent has of its own, and adds them to the mounts. */
function prepareHome(
  { client, words: [, ...args] }: RunOptions,
  { config, places }: Terms,
  { mounts }: Profile,
  run: Run,
  ignored: string[],
) {
  const [bin, folder] = [newFolder(), newFolder()];
  const kept = realPath(join(homedir(), '.cache', 'procura', basename(keptFolder(config) as string)));
  const needs =
    client &&
    (CLIENTS[client] as Client).needs(args, { root: config.folder, home: places.home, env: process.env }, folder);
  const { env, shown, fixed } = createHome({ folder, places, kept, bin, needs, run, ignored });
  writeFileSync(join(bin, 'procura'), `#!/bin/sh\nexec ${quoteWord(process.execPath)} ${quoteWord(CLI)} "$@"\n`, {
    mode: 0o700,
  });
  const own = {
    ...mounts,
    shown: [...mounts.shown, bin],
    writable: [...mounts.writable, folder, kept],
    fixed: [...mounts.fixed, ...fixed],
  };
  return { bin, folder, kept, needs, env, mounts: showing(own, shown) };
}

async function supervise(
  options: RunOptions,
  opened: Opened,
  terms: Terms,
  profile: Profile,
  ignored: string[],
): Promise<number> {
  const {
    file,
    words: [program = '', ...args],
    client,
    published,
    inbox,
  } = options;
  const { config, places, repository, site } = terms;
  const id = `run-${randomUUID().slice(-12)}`;
  const token = randomBytes(32).toString('hex');
  const server = channel(serve);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;
  const { bin, folder, kept, needs, env, mounts } = prepareHome(
    options,
    terms,
    profile,
    { port, token, config: file },
    ignored,
  );

  const free = new Set([addressOf('localhost', port), ...(needs?.hosts.map(addressOfUrl) ?? [])]);
  const network: Network = new Network({ host: () => host, run: id, home: places.home, free, toTerminal });
  const needless = new Set(needs?.needless?.map(addressOfUrl));
  const mayConnect = async (name: string, to: number) =>
    !needless.delete(addressOf(name, to)) && network.mayConnect(name, to);
  const isInForce = (grant: string) =>
    opened.use(async ({ authorities }) => (await authorities.inForce(grant)) !== undefined);
  const second = { mounts: profile.mounts, places, repository, secretsIn: (path: string) => site.secretsIn(path) };
  const steps = new Steps({ ...second, bin, ports: () => ports(), isInForce, mayConnect });
  const watch = new Watch(config, profile, mounts, repository, toTerminal);
  const isHeadless = needs?.isHeadless ?? false;
  const sandbox = confinementOf({
    run: id,
    port,
    published,
    isHeadless,
    notes: [folder, kept],
    mounts,
    unmounted: profile.unmounted,
    second,
    steps,
    network,
    watch,
    toTerminal,
  });
  const host = new Host({ opened, inbox, sandbox });
  const gateways = new Gateways(file, id, profile.mounts);
  const logins = new Logins(needs?.logins ?? [], (path) => sourceOf(path, places.home, needs), folder);
  const supervisor = new Supervisor();

  async function serve(opening: Opening, peer: Peer): Promise<void> {
    if (!isSameSecret(opening.token ?? '', token)) throw new Error('it is not of this run');
    watch.look();
    switch (opening.kind) {
      case 'hook':
        return host.hook(opening, peer);
      case 'step':
        return steps.run(opening.words, opening.cwd, peer);
      case 'mcp':
        host.watchGateways(toTerminal);
        return gateways.start(opening.service, peer);
      case 'supervise':
        return supervisor.attach(peer);
      case 'published':
        return supervisor.answer(opening.id, peer);
    }
  }

  for (const each of published) {
    // A page of the agent's at the console's address could use the browser's login to it.
    if (each === consolePort(config))
      throw refusal('ARGUMENTS_INVALID', `--publish ${each}: that is the console's port`);
    await supervisor.publish(each);
  }
  const isForwarded = (each: number) => each !== consolePort(config) && !supervisor.isPublished(each);
  const ports = () => (listeningPorts() ?? []).filter(isForwarded);
  const words = [program, ...(needs?.args ?? args)];
  const what = client ? { client } : { program: basename(program) };
  await opened.use((engine) => recordRun(engine, { run: id, ...what, confined: true }));
  const { ended, kill } = startSandbox({
    words,
    cwd: process.cwd(),
    env,
    mounts,
    ports: ports(),
    stdio: ['inherit', 'inherit', 'inherit'],
    mayConnect,
  });
  for (const signal of SIGNALS)
    process.on(signal, () => supervisor.send({ signal }) || signal === 'SIGWINCH' || kill());
  // Suspended, this would stop watching while the sandbox went on. A client that has suspended itself is woken.
  process.on('SIGTSTP', () => {
    toTerminal('\r\nprocura: a run cannot be suspended.\r\n');
    supervisor.send({ signal: 'SIGCONT' });
  });
  const timer = setInterval(() => {
    watch.look();
    logins.keep();
    supervisor.forward(ports());
  }, LOOK_EVERY_MS);

  try {
    return await ended;
  } finally {
    clearInterval(timer);
    server.close();
    watch.finish();
    logins.keep();
    await Promise.all([network.close(), gateways.close()]);
    // A set-up that has broken meanwhile leaves its calls to the next recovery.
    await opened.use((engine) => host.endRun(engine, id)).catch(() => {});
    await host.close();
    if (process.stderr.isTTY) toTerminal(`procura: to see what it did: procura console --run ${id}\n`);
  }
}
