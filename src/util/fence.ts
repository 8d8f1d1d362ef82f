/** Keeps the connections that a tenant aims off the platform's own network. */
import { lookup } from 'node:dns';
import { isIP, type LookupFunction } from 'node:net';
import { promisify } from 'node:util';
import { bare, inRanges, isInternal } from './addresses.ts';

const fencedOff = () => Object.assign(new Error('it is an internal address'), { code: 'INTERNAL_ADDRESS' });

export class Fence {
  readonly #isOpened: (address: string) => boolean;

  /** `opened` are the internal ranges that the platform lets tenants reach. */
  constructor(opened: readonly string[]) {
    this.#isOpened = inRanges(opened);
  }

  allows(address: string): boolean {
    return !isInternal(address) || this.#isOpened(address);
  }

  /** For a socket, which then connects only to addresses that were checked. */
  readonly lookup: LookupFunction = (hostname, options, done) =>
    lookup(hostname, { ...options, all: true }, (error, found = []) => {
      const [first] = found;
      if (error || !first || !found.every(({ address }) => this.allows(address))) done(error ?? fencedOff(), '');
      else if (options.all) done(null, found);
      else done(null, first.address, first.family);
    });

  /** Throws for a host that would get past `lookup`: a socket looks no address up, and a proxy looks names up itself. */
  async check(hostname: string, proxy?: string): Promise<void> {
    const host = bare(hostname);
    if (isIP(host) && !this.allows(host)) throw fencedOff();
    if (!isIP(host) && proxy) await promisify(this.lookup)(host, {});
  }
}

/** Settings that a tenant may have brought. Whatever connects to an address of theirs does so within the fence. */
export type Fenced<Settings> = Settings & { readonly fence?: Fence | undefined };
