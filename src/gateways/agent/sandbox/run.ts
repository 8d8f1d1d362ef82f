/**
 * `procura run`. The sandbox is the boundary, and the client and its hooks lie inside it. This process stays outside with
 * the keys, the store and the MCP servers. All that reaches it from inside is the agent's claim.
 */
import { randomBytes, randomUUID, timingSafeEqual } from 'node:crypto';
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
import { realPath } from '../../../resolve/paths.ts';
import { ProcuraError, refusal } from '../../../util/errors.ts';
import { channel, type Peer } from '../channel.ts';
import type { Client, ClientName } from '../client.ts';
import { CLIENTS } from '../clients/index.ts';
import { Host } from '../host.ts';
import { consolePort, listeningPorts } from '../listeners.ts';
import type { Inbox } from '../notifier.ts';
import { Opened } from '../opened.ts';
import type { Opening } from '../relay.ts';
import { Approved } from './approved.ts';
import { confinementOf } from './confinement.ts';
import { CLI, Gateways } from './gateways.ts';
import { furnish, sourceOf } from './home.ts';
import { Logins } from './logins.ts';
import { profileOf, showing } from './mounts.ts';
import { addressOf, addressOfUrl, Network } from './network.ts';
import { Blinds, repositoryAt } from './repository.ts';
import { programAt } from './requirements.ts';
import { newFolder, removeFolders, startSandbox } from './start.ts';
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

/** Resolves to the program's exit code. */
export async function runConfined({
  file,
  words: [name = '', ...args],
  client,
  published,
  inbox,
}: RunOptions): Promise<number> {
  const opened = new Opened(file);
  const terms = await opened.use(termsOf);
  const { config, places, repository } = terms;
  const program = programAt(name) as string;
  const profile = profileOf({ ...terms, program });
  const blinds = repository && new Blinds(repository, config.state);
  removeFolders(false);
  try {
    const [bin, folder] = [newFolder(), newFolder()];
    const kept = realPath(join(homedir(), '.cache', 'procura', basename(keptFolder(config) as string)));
    const needs =
      client &&
      (CLIENTS[client] as Client).needs(args, { root: config.folder, home: places.home, env: process.env }, folder);
    const supervisor = new Supervisor();
    const token = randomBytes(32).toString('hex');
    const gateways = new Gateways(file, profile.mounts);
    const server = channel(async (opening, peer) => {
      if (!timingSafeEqual(Buffer.from(opening.token ?? ''), Buffer.from(token)))
        throw new Error('it is not of this run');
      watch.look();
      await serve(opening, peer);
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const run = { port: (server.address() as AddressInfo).port, token, config: file };

    const ignored = blinds?.draw(profile.secrets, [...profile.mounts.fixed, realPath(config.state)]) ?? [];
    const home = furnish({ folder, places, kept, bin, needs, run, ignored });
    writeFileSync(join(bin, 'procura'), `#!/bin/sh\nexec ${quoteWord(process.execPath)} ${quoteWord(CLI)} "$@"\n`, {
      mode: 0o700,
    });
    const own = showing(
      {
        ...profile.mounts,
        writable: [...profile.mounts.writable, folder, kept],
        fixed: [...profile.mounts.fixed, ...home.fixed],
      },
      home.shown,
    );
    const mounts = { ...own, shown: [...own.shown, bin] };

    const toTerminal = (text: string) => void process.stderr.write(text);
    const id = `run-${randomUUID().slice(-12)}`;
    const watch = new Watch(config, profile, repository, toTerminal);
    const logins = new Logins(needs?.logins ?? [], (path) => sourceOf(path, places.home, needs), folder);
    const free = new Set([addressOf('localhost', run.port), ...(needs?.hosts.map(addressOfUrl) ?? [])]);
    const network: Network = new Network({ host: () => host, run: id, home: places.home, free, toTerminal });
    const approved = new Approved({
      ...{ mounts: profile.mounts, places, repository, bin, run },
      secretsIn: (path) => terms.site.secretsIn(path),
      isInForce: (grant) => opened.use(async (engine) => (await engine.authorities.inForce(grant)) !== undefined),
      mayConnect: (to, port) => network.mayConnect(to, port),
    });
    const sandbox = confinementOf({
      run: id,
      port: run.port,
      isHeadless: needs?.isHeadless ?? false,
      notes: [folder, kept],
      mounts,
      approved,
      network,
      watch,
      toTerminal,
    });
    const host = new Host({ opened, inbox, sandbox });

    const serve = async (opening: Opening, peer: Peer) => {
      if (opening.kind === 'hook') await host.hook(opening, peer);
      else if (opening.kind === 'step') await approved.runStep(opening.words, opening.cwd, peer);
      else if (opening.kind === 'supervise') supervisor.attach(peer);
      else if (opening.kind === 'published') supervisor.answer(opening.id, peer);
      else {
        host.watchGateways(toTerminal);
        gateways.start(opening.service, peer);
      }
    };
    for (const port of published) await supervisor.publish(port);
    const ports = () =>
      [...new Set([run.port, ...(listeningPorts() ?? [])])].filter(
        (port) => port !== consolePort(config) && !supervisor.isPublished(port),
      );

    const { ended, kill } = startSandbox({
      words: [program, ...(needs?.args ?? args)],
      cwd: process.cwd(),
      env: home.env,
      mounts,
      ports: ports(),
      stdio: ['inherit', 'inherit', 'inherit'],
      mayConnect: (to, port) => network.mayConnect(to, port),
    });
    for (const signal of SIGNALS)
      process.on(signal, () => supervisor.send({ signal }) || signal === 'SIGWINCH' || kill());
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
      await opened.use((engine) => host.endRun(engine, id)).catch(() => {});
      await host.close();
    }
  } finally {
    blinds?.lift();
    removeFolders(true);
  }
}
