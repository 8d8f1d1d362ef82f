import { ProcuraError } from '../base/errors.ts';

export class StoreError extends ProcuraError {
  /** The commit was sent, so the changes may have been kept. */
  readonly inDoubt: boolean;

  constructor(cause: string, inDoubt = false) {
    const doubt = inDoubt ? '. The change may or may not have been kept' : '';
    super([{ code: 'STORE_UNAVAILABLE', detail: `the store is unavailable: ${cause}${doubt}` }]);
    this.inDoubt = inDoubt;
  }
}
