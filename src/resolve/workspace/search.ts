/** Finds the files below a folder that pass a test of their path. A folder is read again only once it has changed. */
import { lstatSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { boundedCache } from '../../util/cache.ts';

const MAX_FOLDERS = 50_000;

/** Other people's code and git's objects, which hold most of a project's files and none of its secrets. */
const SKIPPED = new Set(['.git', 'node_modules', 'site-packages', '__pycache__']);

interface Listing {
  readonly changedAt: bigint;
  readonly found: readonly string[];
  readonly folders: readonly string[];
}

export class Search {
  readonly #test: (path: string, isFolder: boolean) => boolean;
  readonly #listings = boundedCache<Listing>(MAX_FOLDERS);

  /** A folder that passes is found whole, and not entered. Links are neither followed nor found. */
  constructor(test: (path: string, isFolder: boolean) => boolean) {
    this.#test = test;
  }

  /** Undefined if there are too many folders. */
  below(start: string): string[] | undefined {
    const { found, isWhole } = this.nearest(start, MAX_FOLDERS);
    return isWhole ? found : undefined;
  }

  /** As far as a number of folders goes, level by level. */
  nearest(start: string, maxFolders: number): { found: string[]; isWhole: boolean } {
    const found: string[] = [];
    const folders = [start];
    for (const [index, folder] of folders.entries()) {
      if (index === maxFolders) return { found, isWhole: false };
      const listing = this.#list(folder);
      for (const path of listing?.found ?? []) found.push(path);
      for (const path of listing?.folders ?? []) folders.push(path);
    }
    return { found, isWhole: true };
  }

  #list(folder: string): Listing | undefined {
    try {
      const changedAt = lstatSync(folder, { bigint: true }).ctimeNs;
      const known = this.#listings.get(folder);
      if (known?.changedAt === changedAt) return known;
      const listing = { changedAt, found: [] as string[], folders: [] as string[] };
      for (const entry of readdirSync(folder, { withFileTypes: true })) {
        const path = join(folder, entry.name);
        if (entry.isSymbolicLink()) continue;
        if (this.#test(path, entry.isDirectory())) listing.found.push(path);
        else if (entry.isDirectory() && !SKIPPED.has(entry.name)) listing.folders.push(path);
      }
      // A file system's clock is coarse, so a folder that has just changed may change again unseen.
      if (Date.now() - Number(changedAt / 1_000_000n) > 2000) this.#listings.set(folder, listing);
      return listing;
    } catch {
      // What cannot be listed here cannot be listed by the agent, which has the same account.
      return undefined;
    }
  }
}
