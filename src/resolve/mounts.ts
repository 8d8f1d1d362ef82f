/** Between the paths of a server that has a file system of its own, and this machine's. */
import { join, posix, relative, sep } from 'node:path';
import type { Mount } from '../core/request/resolver.ts';
import { isWithin, realPath } from './paths.ts';

/** Where a path of the server's is on this machine. The deepest mount hides the others. */
export function toHost(mounts: readonly Mount[], path: string): string | undefined {
  const [mount] = mounts
    .filter(({ inside }) => `${path}/`.startsWith(inside === '/' ? '/' : `${inside}/`))
    .sort((a, b) => b.inside.length - a.inside.length);
  return mount?.host && join(realPath(mount.host), posix.relative(mount.inside, path));
}

/** What the server calls a real path of this machine, if it can see it. */
export function toServer(mounts: readonly Mount[], path: string): string | undefined {
  return mounts
    .flatMap(({ inside, host }) => {
      const real = host && realPath(host);
      return real && isWithin(real, path) ? posix.join(inside, ...relative(real, path).split(sep)) : [];
    })
    .find((each) => toHost(mounts, each) === path);
}
