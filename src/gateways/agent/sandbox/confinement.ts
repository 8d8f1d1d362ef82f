/** What a host asks of its sandbox. */
import type { ToolRequest } from '../../../core/request/request.ts';
import type { Admission } from '../../../engine/hooked.ts';
import { messageOf } from '../../../util/errors.ts';
import type { Confinement } from '../host.ts';
import { type Approved, closedPaths } from './approved.ts';
import { carryOut, MAX_RESULT_BYTES } from './files.ts';
import { isHidden, type Mounts } from './mounts.ts';
import type { Network } from './network.ts';
import type { Watch } from './watch.ts';

interface Parts extends Pick<Confinement, 'run' | 'isHeadless' | 'notes' | 'toTerminal'> {
  readonly port: number;
  readonly mounts: Mounts;
  readonly approved: Approved;
  readonly network: Network;
  readonly watch: Watch;
}

export function confinementOf({ port, mounts, approved, network, watch, ...plain }: Parts): Confinement {
  const stepsOf = ({ items }: ToolRequest) => items.flatMap(({ steps = [] }) => steps);
  return {
    ...plain,
    hides: (path) => isHidden(mounts, path) && !watch.isLost(path),
    isOwnPort: (each) => each === port,
    isClosedTo: ({ request, askedAbout }: Admission) =>
      !request ||
      stepsOf(request).length > 0 ||
      closedPaths(request, mounts).length > 0 ||
      askedAbout.some(({ traits }) => traits?.includes('outside')),
    async open(admission, call) {
      const request = admission.request as ToolRequest;
      const { tool, args } = request;
      const paths = closedPaths(request, mounts);
      if (tool.name === 'fetch' && paths.length === 0) network.open(new URL(String(args.url)), call.grant);
      const steps = stepsOf(request);
      approved.expect(steps, paths, call);
      if (steps.length > 0 || paths.length === 0) return undefined;
      const work = async () =>
        typeof args.command === 'string' ? approved.runCommand(request, paths, call.withinMs) : carryOut(request);
      const written = paths.flatMap(({ path, writes }) => (writes ? path : []));
      const text = await watch.whileChanging(written, work).catch((error: unknown) => `It failed: ${messageOf(error)}`);
      return text.length > MAX_RESULT_BYTES
        ? `${text.slice(0, MAX_RESULT_BYTES).toWellFormed()}\n(The rest is left out.)`
        : text;
    },
    shut: (id) => approved.forget(id),
  };
}
