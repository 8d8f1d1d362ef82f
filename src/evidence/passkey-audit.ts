import {
  type Consent,
  checkAssertion,
  type PublicCredential,
  type RecordedAssertion,
  subjectOf,
} from '../core/records/passkey.ts';
import type { ChangeEntry, EvidenceRecord } from '../core/records/record.ts';
import { messageOf } from '../util/errors.ts';
import { Flaw } from './file.ts';

/** Checks each approval's assertion against the key that the log shows its approver to have had. */
export class PasskeyAudit {
  /** How many assertions were found good. */
  count = 0;
  readonly #enrolled = new Map<unknown, PublicCredential & { person: string }>();

  /** Give it the records in the order of the log. */
  async take(record: EvidenceRecord): Promise<void> {
    if (record.type === 'passkey.added')
      this.#enrolled.set(record.passkeyId, record as unknown as PublicCredential & { person: string });
    else if (record.type === 'passkey.removed') this.#enrolled.delete(record.passkeyId);
    else if (record.type === 'approval.approved' && record.passkey) await this.#check(record);
  }

  async #check(record: ChangeEntry & EvidenceRecord): Promise<void> {
    const assertion = record.passkey as RecordedAssertion;
    const credential = this.#enrolled.get(assertion.id);
    try {
      if (assertion.v !== 1) throw new Error('a newer Procura wrote it');
      if (!credential || credential.person !== record.by) throw new Error(`it was not enrolled for ${record.by}`);
      await checkAssertion(assertion, credential, assertion.origin, subjectOf(record as unknown as Consent));
      this.count++;
    } catch (error) {
      throw new Flaw(`the passkey of record ${record.seq} does not confirm it: ${messageOf(error)}`, record.seq);
    }
  }
}
