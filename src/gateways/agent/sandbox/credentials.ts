/** Where each credential is kept. An approved program gets one of these, and nothing else of the user's. */
import { homedir, userInfo } from 'node:os';
import { delimiter, isAbsolute, join } from 'node:path';
import type { Credential } from '../../../core/request/command.ts';
import { isWithin } from '../../../resolve/paths.ts';
import { existing } from './mounts.ts';

export interface CredentialSource {
  /** Below the home folder. */
  readonly files: readonly string[];
  /** Those of them that the program writes as it goes, such as a cache of tokens. */
  readonly written?: readonly string[];
  readonly variables: RegExp;
  /** A key agent, a keyring or a daemon has it. */
  readonly usesSockets?: true;
}

const NAMES_A_FILE =
  /^(KUBECONFIG|DOCKER_CONFIG|GH_CONFIG_DIR|CLOUDSDK_CONFIG|AZURE_CONFIG_DIR|PGPASSFILE|NETRC|\w*CREDENTIALS(_FILE)?|\w*(TOKEN|SECRET|PASSWORD)_FILE)$/;
const KEYRING = 'SSH_AUTH_SOCK|DBUS_SESSION_BUS_ADDRESS|XDG_RUNTIME_DIR';
const OF_GIT = [
  '.gitconfig',
  '.config/git',
  '.git-credentials',
  '.netrc',
  '.ssh',
  '.config/gh',
  '.cache/git',
  '.git-credential-cache',
];

export const CREDENTIAL_SOURCES: Readonly<Record<Credential, CredentialSource>> = {
  git: {
    files: OF_GIT,
    variables: new RegExp(`^(GIT_(ASKPASS|CONFIG_GLOBAL|SSL_\\w+)|VSCODE_GIT_\\w+|G(H|ITHUB)_\\w*TOKEN|${KEYRING})$`),
    usesSockets: true,
  },
  gh: {
    files: OF_GIT,
    variables: new RegExp(`^(G(H|ITHUB)_\\w*TOKEN|GH_(HOST|CONFIG_DIR)|${KEYRING})$`),
    usesSockets: true,
  },
  ssh: { files: ['.ssh'], variables: /^SSH_AUTH_SOCK$/, usesSockets: true },
  npm: { files: ['.npmrc', '.yarnrc.yml'], variables: /^(NPM_|NODE_AUTH_TOKEN$|YARN_NPM_)/i },
  pypi: { files: ['.pypirc'], variables: /^(TWINE_|UV_PUBLISH_)/ },
  docker: { files: ['.docker'], variables: new RegExp(`^(DOCKER_\\w+|${KEYRING})$`), usesSockets: true },
  kube: { files: ['.kube'], variables: /^KUBECONFIG$/ },
  aws: { files: ['.aws'], written: ['.aws/cli/cache', '.aws/sso/cache'], variables: /^AWS_/ },
  gcloud: { files: [], written: ['.config/gcloud'], variables: /^(CLOUDSDK_|GOOGLE_APPLICATION_CREDENTIALS$)/ },
  azure: { files: [], written: ['.azure'], variables: /^AZURE_/ },
  postgres: { files: ['.pgpass', '.pg_service.conf', '.postgresql'], variables: /^PG[A-Z]+$/ },
  mysql: { files: ['.my.cnf', '.mylogin.cnf'], variables: /^MYSQL_/ },
};

/** The user's variables for a credential, and the files that it is kept in. */
export function credentialOf({ files, written = [], variables }: CredentialSource, home: string) {
  const env = Object.entries(process.env).filter((entry): entry is [string, string] => variables.test(entry[0]));
  const named = env.flatMap(([, value]) => value.replace(/^unix:(path=|\/\/)/, '').split(delimiter)).filter(isAbsolute);
  // OpenSSH reads the account's home folder, whatever HOME says.
  const below = (paths: readonly string[]) =>
    [home, accountHome()].flatMap((folder) => paths.map((path) => join(folder, path)));
  return {
    env: Object.fromEntries(env),
    files: existing([...below(files), ...named]),
    written: existing(below(written)),
  };
}

function accountHome(): string {
  try {
    return userInfo().homedir;
  } catch {
    // A container may run under a number that has no name.
    return homedir();
  }
}

/** Those that hiding the home folder does not hide. */
export function credentialsOutside(home: string): string[] {
  const named = Object.entries(process.env).flatMap(([name, value = '']) =>
    NAMES_A_FILE.test(name) ? value.split(delimiter) : [],
  );
  const usual = Object.values(CREDENTIAL_SOURCES).flatMap(({ files, written = [] }) =>
    [...files, ...written].map((path) => join(accountHome(), path)),
  );
  return existing([...named.filter(isAbsolute), ...usual]).filter(
    (path) => !isWithin(home, path) && !isWithin(path, home),
  );
}
