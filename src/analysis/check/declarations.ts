import { hasBody } from '../../core/request/route.ts';
import { type ArgumentRead, argumentsRead, type Tool } from '../../core/request/tool.ts';
import type { Config, Service } from '../../deployment/config/config.ts';
import { namesElsewhere, namesPath, speaksOfFiles, wantsRelative } from '../../resolve/guess/words.ts';
import { validatorOf } from '../../resolve/schema.ts';
import { describeKinds, ITEM, type Kind, type Shape, walk } from '../../resolve/shape.ts';
import { getOrInsert } from '../../util/cache.ts';
import { messageOf } from '../../util/errors.ts';
import { valueAt } from '../../util/json.ts';
import { runsHere } from '../../util/launchers.ts';
import { suggest } from '../../util/text.ts';
import { error, type Finding, listed, type Place, type Subject, warning } from './finding.ts';
import { nearestArgument, type Target } from './target.ts';

const placeIn =
  (config: Config, { service, name }: Tool): Place =>
  (...field) =>
    config.locate(['services', service, 'tools', name, ...field]);

/** Holds each declaration against its server and its schemas. */
export function* checkDeclarations({ config, live }: Subject, targets: readonly Target[]): Generator<Finding> {
  for (const { name, tools, changes } of config.services.values()) {
    const hidden = [...(live.get(name)?.keys() ?? [])].filter((tool) => !tools.has(tool));
    if (hidden.length === 0 || changes === 'ask') continue;
    yield warning(
      config.locate(['services', name]),
      `${name} has tools that are not declared, so they stay hidden: ${hidden.join(', ')}. Declare any that an agent needs.`,
    );
  }
  for (const target of targets) {
    const { tool } = target;
    const at = placeIn(config, tool);
    const offered = live.get(tool.service);
    const service = config.services.get(tool.service) as Service;
    // A profile is for every release and toolset of its server, and was not written by whoever reads this.
    if (service.profiled.has(tool.name)) continue;
    if (offered && !target.live) {
      yield error(at(), `${tool.action}: the server has no such tool. ${suggest(tool.name, [...offered.keys()])}`);
    }
    const findings = [
      ...brokenSchemas(target, at),
      ...misreadArguments(target, at),
      ...uncoveredPaths(target, service, at),
    ];
    if (service.command) findings.push(...hostFacts(tool, at));
    for (const finding of findings) yield { ...finding, message: `${tool.action}: ${finding.message}` };
  }
  yield* unlikeKeys(config, targets);
  yield* checkRoutes(config, targets);
}

function* brokenSchemas({ tool, schemas }: Target, at: Place): Generator<Finding> {
  for (const schema of schemas) {
    try {
      validatorOf(schema, schema !== tool.schema);
    } catch (cause) {
      const [place, whose] = schema === tool.schema ? [at('schema'), 'its'] : [at(), "the server's"];
      yield error(place, `${whose} schema cannot be compiled, so every call is refused: ${messageOf(cause)}`);
    }
  }
}

/** The kinds of value that a field of a declaration can use, and those of the items if it takes a list. */
function needsOf({ resources }: Tool, [field, detail]: ArgumentRead['field']): { kinds: Kind[]; items?: Kind[] } {
  if (field === 'each') return { kinds: [], items: ['object'] };
  if (field === 'money' && detail === 'currency') return { kinds: ['string'] };
  if (field !== 'resources') return { kinds: ['string', 'number'] };
  if (resources[Number(detail)]?.picks) return { kinds: ['string', 'object'], items: ['string', 'object'] };
  const kinds: Kind[] = /^(template|uri|git|remote_path)$/.test(resources[Number(detail)]?.kind ?? '')
    ? ['string', 'number']
    : ['string'];
  return { kinds, items: kinds };
}

function* misreadArguments({ tool, call, item, layers }: Target, at: Place): Generator<Finding> {
  const uses = [...(tool.each ? [{ field: ['each'], path: tool.each }] : []), ...argumentsRead(tool)];
  for (const { field, path } of uses) {
    const root = field[0] === 'each' ? call : item;
    const steps = walk([root], path);
    const shape = steps[path.length - 1];
    const names = `${field[0]} names the argument "${path.join('.')}"`;
    if (!shape) {
      const lacking = root === call ? 'its schema lacks' : `the items of "${tool.each?.join('.')}" lack`;
      yield error(at(...field), `${names}, which ${lacking}. ${nearestArgument([root], path, steps)}`);
      continue;
    }
    const { kinds, items } = needsOf(tool, field);
    const member = shape.canBe('array') ? shape.member(ITEM) : undefined;
    if (!shape.canBe(...kinds) && !(items && member?.canBe(...items))) {
      const is =
        member && items ? `a list whose items are each ${describeKinds(member.kinds)}` : describeKinds(shape.kinds);
      const needed = kinds.length > 0 ? describeKinds(kinds) : 'a list of objects';
      yield error(at(...field), `${names}, which is ${is}, so every call is refused. Name one that is ${needed}.`);
      continue;
    }
    const resource = field[0] === 'resources' ? tool.resources[Number(field[1])] : undefined;
    if (!resource || !steps.some(({ presence }) => presence === 'optional')) continue;
    // A command needs no folder.
    if (resource.ifMissing !== 'refuse' || (resource.kind === 'command' && path.join() !== resource.reads[0]?.join()))
      continue;
    const fix =
      resource.kind === 'template'
        ? 'Build the resource from required arguments.'
        : `Add ${resource.kind === 'sql' ? '' : 'default: or '}optional: true.`;
    yield warning(at(...field), `${names}, which is optional, and a call without it is refused. ${fix}`);
  }
  for (const [index, path] of tool.secret.entries()) {
    if (layers.some((layer) => holdsSecret(layer, path))) continue;
    const nearest = nearestArgument(layers, path, walk(layers, path));
    yield error(
      at('secret', index),
      `secret names the argument "${path.join('.')}", which its schema lacks. ${nearest}`,
    );
  }
}

/** The path of a secret passes through any list on its way. */
function holdsSecret(shape: Shape | undefined, [key, ...rest]: readonly string[]): boolean {
  if (!shape || key === undefined) return shape !== undefined;
  let holder: Shape | undefined = shape;
  for (let lists = 0; holder && lists < 8; lists++) {
    if (holdsSecret(holder.member(key), rest)) return true;
    holder = holder.canBe('array') ? holder.member(ITEM) : undefined;
  }
  return false;
}

function* uncoveredPaths({ tool, live, schemas, layers }: Target, service: Service, at: Place): Generator<Finding> {
  const covered = argumentsRead(tool).flatMap(({ field, path }) => (field[0] === 'resources' ? [path[0]] : []));
  const hasFiles = tool.resources.some(({ kind }) => kind === 'path');
  const onFiles = hasFiles || speaksOfFiles(String(live?.description ?? ''));
  const names = [...new Set(layers.flatMap((layer) => layer.names))];
  const paths = names.filter(
    (name) =>
      !covered.includes(name) &&
      namesPath(name, onFiles) &&
      walk(layers, [name, ITEM]).some((each) => each.canBe('string') && !each.options),
  );
  const holders = names.filter(namesElsewhere);
  const { url, api, command = '', args = [] } = service;
  const isHere = hasFiles || (holders.length === 0 && !url && !api && runsHere([command, ...args]));
  for (const name of paths) {
    const said = schemas.map((schema) => valueAt(schema, ['properties', name, 'description']) ?? '').join(' ');
    const isLocal = isHere && !wantsRelative(name, said);
    // A template says where such a call acts, as a repository's name does for its files.
    if (!isLocal && tool.resources.some(({ kind }) => kind === 'template' || kind === 'uri')) continue;
    const template = [
      'mcp:/',
      tool.service,
      ...(holders.length > 0 ? holders : [`+${name}`]).map((each) => `{${each}}`),
    ];
    const fix = isLocal
      ? `Add { path: ${name} } to resources.`
      : `It may be no file of this machine, so add a template such as "${template.join('/')}" to resources.`;
    yield warning(
      at('resources'),
      `the argument "${name}" looks like a path, and no resource covers it, so no grant confines it. ${fix}`,
    );
  }
}

function* hostFacts({ facts }: Tool, at: Place): Generator<Finding> {
  for (const [name, fact] of Object.entries(facts)) {
    if ('url' in fact) continue;
    yield warning(
      at('facts', name),
      `the fact "${name}" comes from a function, which the gateway has no host to supply, so it refuses every call. Give the fact a url.`,
    );
  }
}

/** Tools share a scope to catch each other's repeats, which takes keys that are built alike. */
function* unlikeKeys(config: Config, targets: readonly Target[]): Generator<Finding> {
  const firsts = new Map<string, Tool>();
  for (const { tool } of targets) {
    if (!tool.once) continue;
    const scope = tool.once.scope ?? tool.action;
    const { action, once } = getOrInsert(firsts, scope, () => tool);
    const place = placeIn(config, tool)('once');
    const shares = `${tool.action}: once shares the scope "${scope}" with ${action}`;
    if (once?.key.length !== tool.once.key.length) {
      const key = listed(once?.key.map((path) => path.join('.')) ?? []);
      yield error(
        place,
        `${shares}, whose key has another length, so neither sees the other's repeats. Match its key: ${key}.`,
      );
    } else if (Boolean(once.exact) !== Boolean(tool.once.exact)) {
      yield error(place, `${shares}, and only one key is exact, so a repeat can pass. Give both the same exact:.`);
    }
  }
}

/** Holds the tools of HTTP APIs against their routes. Routes that conflict never load. */
function* checkRoutes(config: Config, targets: readonly Target[]): Generator<Finding> {
  for (const { tool, call } of targets) {
    const { service, action, route, each } = tool;
    if (config.services.get(service)?.api === undefined) continue;
    const at = placeIn(config, tool);
    if (!route) {
      yield warning(at(), `${action}: it has no route, so no request to the gateway reaches it. Add route:.`);
      continue;
    }
    if (each && !hasBody(route, tool.http)) {
      yield error(
        at('route'),
        `${action}: a batch needs a body, and ${route.method} has none. Use POST, PUT or PATCH.`,
      );
    }
    for (const argument of [...route.variables, ...route.query].filter((named) => !call.member(named))) {
      const nearest = nearestArgument([call], [argument], []);
      yield error(at('route'), `${action}: route names the argument "${argument}", which its schema lacks. ${nearest}`);
    }
  }
}
