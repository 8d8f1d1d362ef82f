/** What a host asks of its sandbox. */
import { isWeb } from '../../../core/grants/resource.ts';
import type { ToolRequest } from '../../../core/request/request.ts';
import { messageOf } from '../../../util/errors.ts';
import type { Confinement } from '../host.ts';
import { carryOut, MAX_RESULT_BYTES } from './files.ts';
import { isHidden, type Mounts } from './mounts.ts';
import type { Network } from './network.ts';
import { closedPaths, runOpened, type SecondTerms } from './second.ts';
import type { Steps } from './steps.ts';
import type { Watch } from './watch.ts';

interface Parts extends Pick<Confinement, 'run' | 'isHeadless' | 'notes' | 'toTerminal'> {
  /** The host's own. */
  readonly port: number;
  readonly published: readonly number[];
  readonly mounts: Mounts;
  /** What only the watch guards. It would undo a change that the client made, so these count as closed. */
  readonly unmounted: readonly string[];
  readonly second: SecondTerms;
  readonly steps: Steps;
  readonly network: Network;
  readonly watch: Watch;
}

const stepsOf = ({ items }: ToolRequest) => items.flatMap(({ steps = [] }) => steps);

const outsideOf = ({ items }: ToolRequest) =>
  items
    .flatMap(({ effects }) => effects)
    .flatMap(({ traits, resources }) => (traits?.includes('outside') ? resources : []));

export function confinementOf({
  port,
  published,
  mounts,
  unmounted,
  second,
  steps,
  network,
  watch,
  ...plain
}: Parts): Confinement {
  const guarded = { ...mounts, fixed: [...mounts.fixed, ...unmounted] };
  return {
    ...plain,
    hides: (path) => isHidden(mounts, path) && !watch.isLost(path),
    listenerAt: (each) => (each === port ? 'procura' : published.includes(each) ? 'agent' : undefined),
    isClosedTo: (request) =>
      stepsOf(request).length > 0 || outsideOf(request).length > 0 || closedPaths(request, guarded).length > 0,
    async open(request, call) {
      const paths = closedPaths(request, guarded);
      if (stepsOf(request).length > 0) return void steps.expect(stepsOf(request), paths, call);
      // The client, or the project's own code, will connect from inside.
      for (const { uri, segments } of outsideOf(request))
        if (isWeb(segments[0]) && URL.canParse(uri)) network.open(new URL(uri), call.grant);
      if (paths.length === 0) return undefined;
      const work = async () =>
        typeof request.args.command === 'string'
          ? runOpened(second, request, paths, guarded.fixed, call.withinMs)
          : carryOut(request);
      const written = paths.flatMap(({ path, use }) => (use === 'write' ? path : []));
      const text = await watch.whileChanging(written, work).catch((error: unknown) => `It failed: ${messageOf(error)}`);
      return text.length > MAX_RESULT_BYTES
        ? `${text.slice(0, MAX_RESULT_BYTES).toWellFormed()}\n(The rest is left out.)`
        : text;
    },
    shut: (id) => steps.forget(id),
  };
}
