/** The register of tenants, which is kept in the platform's books. */

import type { ChangeEntry } from '../../core/records/record.ts';
import { byId, type Operation } from '../books.ts';
import type { Registration } from '../rows/upkeep.ts';

export const REVISION = 'register';

const registrationId = (name: string): string => `tenant ${name}`;
export const settingsId = (name: string): string => `settings ${name}`;

export interface Registering extends Pick<Registration, 'name' | 'generation' | 'issuers'> {
  /** What the tenant brings, encrypted. Without it, the name is left vacant. */
  readonly sealed: string | undefined;
  /** `of` is the id of the tenant that it is about. */
  readonly evidence: ChangeEntry & { readonly of: string };
}

/** False if the register has changed since it was read at `revision`. */
export const register = (revision: number, { sealed, evidence, ...entry }: Registering): Operation<boolean> => ({
  reads: [REVISION, registrationId(entry.name), settingsId(entry.name)].map((id) => byId('marks', id)),
  isUrgent: evidence.type === 'tenant.removed',
  apply(books) {
    const [id, settings] = [registrationId(entry.name), settingsId(entry.name)];
    if (((books.get('marks', REVISION) as Registration | undefined)?.revision ?? 0) !== revision) return false;
    const earlier = books.get('marks', id) as Registration | undefined;
    books.put('marks', { id: REVISION, revision: revision + 1 });
    books.put('marks', {
      ...entry,
      id,
      revision: revision + 1,
      isStored: sealed !== undefined,
      sinceMs: evidence.type === 'tenant.changed' && earlier ? earlier.sinceMs : books.nowMs,
      nextGeneration: Math.max(earlier?.nextGeneration ?? 0, entry.generation + 1),
    });
    if (sealed === undefined) books.remove('marks', settings);
    else books.put('marks', { id: settings, sealed });
    books.record(evidence);
    return true;
  },
});
