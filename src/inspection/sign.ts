import { CompactSign } from 'jose';
import { stringify } from '../base/canonical.ts';
import type { Signer } from '../store/signer.ts';

/** A compact JWS by the evidence key, whose earlier generations stay verifiable. */
export async function sign(signer: Signer, typ: string, payload: object): Promise<string> {
  const { kid, alg, privateKey } = await signer.current();
  return new CompactSign(Buffer.from(stringify(payload))).setProtectedHeader({ typ, alg, kid }).sign(privateKey);
}
