/** Sorts the servers of a project's clients into those that can be wrapped and those that cannot. */
import { existsSync } from 'node:fs';
import { AGENT_SERVICE } from '../../../deployment/config/coding-agent.ts';
import type { Config } from '../../../deployment/config/config.ts';
import { type ServerSpec, storedSecrets } from '../../../deployment/variables.ts';
import { CLIENT_NAMES, type ClientName, type Surroundings } from '../../../gateways/agent/client.ts';
import { digest, listOr } from '../../../util/json.ts';
import { unlessBroken } from '../files.ts';
import type { Strings } from '../launch.ts';
import type { Project } from '../project.ts';
import { stringsOf } from '../wrap/client-entry.ts';
import { gatewayOf, isGuarded } from '../wrap/client-file.ts';
import { hostedOf } from '../wrap/hosted-entry.ts';
import type { Left } from '../wrap/wrap.ts';
import { DIALECTS } from './dialects.ts';
import { isOff, type Listed, listedElsewhere, listedOf, obstacleOf, serverOf, wrappedService } from './entries.ts';
import { referencesIn, type Shareable, shareable } from './shareable.ts';

export interface Addition {
  readonly listed: Listed;
  readonly service: string;
  readonly shared: Shareable;
  /** The configuration starts this very server already, with the same secrets. */
  readonly isKnown: boolean;
  /** For an entry that `wrap FILE` wrote: the grant that it gives up. */
  readonly grant?: string;
}

export interface Servers {
  readonly additions: Addition[];
  /** Those of the project that the client still reaches without Procura. */
  readonly unguarded: Left[];
  /** Those that are the user's own. */
  readonly elsewhere: Left[];
  readonly skipped: Left[];
}

const wayOf = ({ command, args = [], env = {}, cwd = '.', url, headers = {} }: ServerSpec): string =>
  digest(command === undefined ? [url ?? null, headers] : [command, args, env, cwd]);

/** The services that some client's entry leads to. A broken file is for its own client's set-up to report. */
const servicesInUse = (root: string): string[] =>
  CLIENT_NAMES.flatMap((client) => unlessBroken(() => listedOf(DIALECTS[client], root)) ?? []).flatMap(
    (listed) => wrappedService(listed) ?? [],
  );

export function planServers(project: Project, clients: readonly ClientName[], where: Surroundings): Servers {
  const servers: Servers = { additions: [], unguarded: [], elsewhere: [], skipped: [] };
  const { config, root } = project;
  for (const dialect of clients.map((client) => DIALECTS[client])) {
    const disabled = dialect.disabled?.(where) ?? [];
    const isOn = ({ name, stated }: Listed) => !isOff(stated) && !disabled.includes(name);
    const all = listedOf(dialect, root);
    const used = all.flatMap((listed) => wrappedService(listed) ?? []);
    for (const listed of all) {
      const { name } = listed;
      const service = wrappedService(listed);
      const obstacle = obstacleOf(listed);
      const takenOver = takingOver(listed, project, config);
      if (service !== undefined && !config?.services.has(service))
        servers.skipped.push({ name, why: `it leads to the service ${service}, which ${project.file} lacks` });
      else if (service !== undefined) continue;
      else if (takenOver && isOn(listed)) {
        used.push(takenOver.service);
        servers.additions.push(takenOver);
      } else if (isGuarded(listed))
        servers.skipped.push({ name, why: 'it is guarded already, under a grant of its own' });
      else if (!isOn(listed)) servers.skipped.push({ name, why: 'it is disabled' });
      else if (obstacle) servers.unguarded.push({ name, why: obstacle });
      else {
        const addition = additionFor(listed, project, config, used, servers.additions);
        used.push(addition.service);
        servers.additions.push(addition);
      }
    }
    for (const listed of listedElsewhere(dialect, where).filter((each) => isOn(each) && !isGuarded(each)))
      servers.elsewhere.push({ name: listed.name, why: `it is your own, in ${listed.path}` });
  }
  return servers;
}

/** An entry that `wrap FILE` wrote for this project keeps its service, and its variables leave the client's file. */
function takingOver(listed: Listed, { file }: Project, config: Config | undefined): Addition | undefined {
  const gateway = gatewayOf(listed);
  const isHere = gateway && (gateway.config === file || !existsSync(gateway.config));
  const service = isHere ? config?.services.get(gateway.service) : undefined;
  if (!gateway || !service || listOr(listed.value.args).length > gateway.configAt + 1) return undefined;
  const { command, args, env, cwd, url, headers, oauth } = service;
  const given = Object.entries(stringsOf(listed.value.env));
  const secrets = Object.fromEntries(given.filter(([name, value]) => value !== `\${${name}}`));
  const passed = referencesIn({ ...service, headers: { ...service.headers, ...secrets } }).filter(
    (name) => !Object.hasOwn(secrets, name),
  );
  const shared = { server: { command, args, env, cwd, url, headers, oauth }, secrets, passed };
  return { listed, service: service.name, shared, isKnown: false, grant: gateway.grant };
}

/** Two clients share the service of one server. Two entries of one client never do, as each may get other tools. */
function additionFor(
  listed: Listed,
  project: Project,
  config: Config | undefined,
  used: readonly string[],
  earlier: readonly Addition[],
): Addition {
  const local = serverOf(listed);
  const hosted = hostedOf(listed.value, project.root)?.way;
  const shared = shareable(hosted ? { ...hosted, env: local.env } : local, listed.name, project.root);
  const isSame = (name: string, way: ServerSpec) => !used.includes(name) && wayOf(way) === wayOf(shared.server);
  const hasSecrets = (secrets: Strings) => digest(secrets) === digest(shared.secrets);
  const twin = earlier.find((each) => isSame(each.service, each.shared.server) && hasSecrets(each.shared.secrets));
  if (twin) return { ...twin, listed, shared };

  const planned = earlier.map(({ service }) => service);
  const matches = [...(config?.services.values() ?? [])]
    .filter((service) => isSame(service.name, service))
    .map(({ name }) => ({ service: name, isKnown: hasSecrets(storedSecrets(config as Config, name)) }))
    // New secrets may take the place only of those that no other entry needs.
    .filter(({ service, isKnown }) => isKnown || ![...planned, ...servicesInUse(project.root)].includes(service));
  const match = matches.find(({ service }) => service === listed.name) ?? matches[0];
  if (match) return { listed, shared, ...match };
  const service = project.freeName(listed.name, [AGENT_SERVICE, ...used, ...planned]);
  return { listed, shared, service, isKnown: false };
}
