/** Where each credential is kept. An approved program gets one of these, and nothing else of the user's. */
import type { Credential } from '../../../core/request/command.ts';

interface Keeping {
  /** Below the home folder. */
  readonly files: readonly string[];
  /** Those of them that the program writes as it goes, such as a cache of tokens. */
  readonly written?: readonly string[];
  readonly variables: RegExp;
  /** A key agent, a keyring or a daemon has it. */
  readonly usesSockets?: true;
}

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

export const KEEPING: Readonly<Record<Credential, Keeping>> = {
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
  cargo: { files: ['.cargo/credentials.toml', '.cargo/config.toml'], variables: /^CARGO_REGISTR/ },
  docker: { files: ['.docker'], variables: new RegExp(`^(DOCKER_\\w+|${KEYRING})$`), usesSockets: true },
  kube: { files: ['.kube'], variables: /^KUBECONFIG$/ },
  aws: { files: ['.aws'], written: ['.aws/cli/cache', '.aws/sso/cache'], variables: /^AWS_/ },
  gcloud: { files: [], written: ['.config/gcloud'], variables: /^(CLOUDSDK_|GOOGLE_APPLICATION_CREDENTIALS$)/ },
  azure: { files: [], written: ['.azure'], variables: /^AZURE_/ },
  postgres: { files: ['.pgpass', '.pg_service.conf', '.postgresql'], variables: /^PG[A-Z]+$/ },
  mysql: { files: ['.my.cnf', '.mylogin.cnf'], variables: /^MYSQL_/ },
};
