/** What a URL says about TLS, read as libpq reads it. Only `require` is stricter here: it verifies the server too. */
import { existsSync, readFileSync } from 'node:fs';
import { type ConnectionOptions, rootCertificates } from 'node:tls';

const MODES = ['disable', 'allow', 'prefer', 'require', 'verify-ca', 'verify-full', 'no-verify'];
const BINDINGS = ['disable', 'prefer', 'require'];

/** Where Debian, Red Hat, and Alpine or macOS keep their authorities. */
const BUNDLES = ['/etc/ssl/certs/ca-certificates.crt', '/etc/pki/tls/certs/ca-bundle.crt', '/etc/ssl/cert.pem'];

export interface Tls {
  /** The URL without what was read from it, which node-postgres would read in its own way. */
  readonly connectionString: string;
  readonly ssl: ConnectionOptions | false;
  /** A server that will not do TLS is then tried without. */
  readonly isOptional: boolean;
  readonly binding: string;
}

const textOf = (file: string | undefined) => (file ? readFileSync(file, 'utf8') : undefined);

function systemAuthorities(): string[] {
  const { SSL_CERT_FILE, NODE_EXTRA_CA_CERTS } = process.env;
  const system = textOf(SSL_CERT_FILE || BUNDLES.find(existsSync)) ?? rootCertificates;
  return [system, textOf(NODE_EXTRA_CA_CERTS) ?? []].flat();
}

/** It reads the files that the URL names, and throws for one that is missing and for settings that libpq refuses. */
export function tlsOf(url: string): Tls {
  // A URL's parser drops these, and would then find a setting that was not read here.
  const [base = '', query = ''] = url.replace(/[\t\n\r]/g, '').split(/\?(.*)/s);
  const rest = new URLSearchParams(query);
  const take = (key: string, variable = `PG${key.replace('_', '').toUpperCase()}`) => {
    const value = rest.getAll(key).at(-1) ?? process.env[variable];
    rest.delete(key);
    return value || undefined;
  };
  const [root, cert, key, flag] = [take('sslrootcert'), take('sslcert'), take('sslkey'), take('ssl', '')];
  const isSystem = root === 'system';
  const ofFlag = flag && ({ 0: 'disable', false: 'disable', 'no-verify': flag }[flag] ?? 'verify-full');
  const isAsked = root || cert || rest.get('sslnegotiation') === 'direct';
  const mode = take('sslmode', ofFlag ? '' : undefined) ?? ofFlag ?? (isAsked ? 'verify-full' : 'prefer');
  const binding = take('channel_binding') ?? 'prefer';
  const isLikeLibpq = take('uselibpqcompat', '') === 'true';
  if (!MODES.includes(mode)) throw new Error(`sslmode must be one of ${MODES.join(', ')}`);
  if (!BINDINGS.includes(binding)) throw new Error(`channel_binding must be one of ${BINDINGS.join(', ')}`);
  if (isSystem && mode !== 'verify-full') throw new Error('sslrootcert=system needs sslmode=verify-full, or none');

  const connectionString = rest.size > 0 ? `${base}?${rest}` : base;
  if (mode === 'disable') return { connectionString, ssl: false, isOptional: false, binding };
  const isOptional = (mode === 'allow' || mode === 'prefer') && !root;
  const isLax = isLikeLibpq && mode === 'require';
  const ssl: ConnectionOptions = {
    ca: isSystem ? systemAuthorities() : textOf(root),
    cert: textOf(cert),
    key: textOf(key),
    rejectUnauthorized: !(isOptional || mode === 'no-verify' || (isLax && !root)),
    // A public authority vouches for anybody, so the name goes unchecked only under one that the URL gives.
    ...(root && (mode === 'verify-ca' || isLax) && { checkServerIdentity: () => undefined }),
  };
  return { connectionString, ssl, isOptional, binding };
}
