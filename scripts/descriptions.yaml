# The words of the JSON Schemas for editors, and of the tables in docs/reference/. Links start at that folder.
# The reference adds what a schema knows: that a key is required, its default and its values.

# By the path of their parent. ENTITY is the principal or the actor of a grant.
keys:
  config:
    version: The only version is `1`.
    tenant: 1 to 64 letters, digits, dots, dashes or underscores.
    tenants: One file for each [tenant](../guides/server.md#tenants), as in `tenants/*.yaml`.
    issuers: Outside issuers of tokens.
    templates: By name, [what people can give](../guides/identity.md#grants-from-templates) their agents. Up to 256.
    templates.*.description: What a person is told that it is for.
    platform: What is left to the [tenants in the store](../guides/server.md#tenants).
    platform.tenants_bring: "The settings that a tenant's own operator may change. Default: all of them."
    platform.tenants_reach: Internal ranges of addresses that they may reach, such as `10.8.0.0/16`.
    templates.*.groups: Whose members can give it. `{tenant}` is the tenant's name.
    templates.*.people: Who else can, or `"*"`.
    templates.*.actors: "The only clients that can get it. Default: any."
    templates.*.for: "How long a grant from it lasts at most. Default: `30d`."
    templates.*.grant: "Its [terms](grants.md#terms): `aars_actions`, `resources`, `purposes`, `limits`, `delegation`, `inspection`, `assurance` and `approval`."
    serve: Settings of the server.
    console: Logins to the console.
    clients: MCP clients that you [vouch for](../guides/consent.md#clients), by client id.
    clients.*.name: What the consent page calls it.
    clients.*.redirect_uris: Where its codes may go. Only the port of a loopback address may vary.
    clients.*.secret: Without one, it is a public client.
    state: The folder of the SQLite file.
    store: A `postgres://` URL, in place of SQLite.
    keys: "The folder of the secret key. Default: `keys` under `state`."
    policy: "A [policy](policy.md), or its file. Default: allow what the grant covers."
    bundles: Lets only [signed bundles](../guides/policy-releases.md) decide.
    bundles.keys: Their public keys, or files that hold them.
    coding_agent: Guards a [coding agent](../guides/coding-agents.md), whose own tools become the service `agent`.
    profiles: Files with [profiles](../guides/profiles.md#your-own) of your own.
    explain: Tells callers the reason codes.
    observe: "[Observe mode](../concepts.md#observe-mode): records refusals, and runs the calls."
    evidence: Moves old records to [archives](../guides/evidence.md#archive). Without it they stay in the store.
    evidence.retain: How long a record stays in the store, such as `90d`.
    evidence.archive: The folder for the archives.
    webhook: A [webhook](../guides/webhooks.md) for approvals and holds.
    webhook.url: Where events are posted.
    webhook.secret: "`whsec_` and the base64 of 24 to 64 random bytes. To rotate, list up to four."
    obligations: "Who meets each [obligation](../guides/endpoints.md#obligations), by name: these settings, or `host` for your own code."
    obligations.*.url: Where the signed request is posted.
    obligations.*.secret: As `webhook.secret`.
    obligations.*.headers: Sent with each request.
    obligations.*.timeout: "Up to `25s`. Default: `5s`."
    obligations.*.secret_args: Sends it the secret arguments too.
    hints: "Where each [hint](../guides/endpoints.md#hints) comes from, by name: a `url`, or `hosts`."
    hints.*.url: Where the signed request is posted.
    hints.*.secret: As `webhook.secret`.
    hints.*.headers: Sent with each request.
    hints.*.timeout: "Up to `25s`. Default: `5s`."
    hints.*.secret_args: Sends it the secret arguments too.
    hints.*.hosts: The actors whose tokens may bring it, or `*` for all.
    state_providers: Who [supplies state](../guides/inspection.md#state-providers) for inspections above I3, by name.
    state_providers.*.url: Where the signed request is posted.
    state_providers.*.secret: As `webhook.secret`.
    state_providers.*.headers: Sent with each request.
    state_providers.*.timeout: "Up to `25s`. Default: `5s`."
    people: The [people](../guides/approvers.md#people-and-groups) whom the tenant knows, by id. Up to 1,000.
    people.*.email: Where their notices are mailed.
    people.*.slack: Their member ID in Slack.
    people.*.groups: Their groups, besides those that their login gives.
    people.*.roles: Their [roles](../guides/console.md#roles), besides those that `console.access` gives.
    slack: Notices and answers in [Slack](../guides/approvers.md#slack).
    slack.token: A bot token with the scope `chat:write`.
    slack.signing_secret: The app's signing secret. Without it, messages have no buttons.
    slack.team: The ID of the workspace from which answers count.
    slack.url: The address of Slack's Web API.
    slack.remind: "How often a person is reminded of what waits, or `false`. Default: `8h`."
    mail: Notices by [mail](../guides/approvers.md#mail).
    mail.url: The server, as `smtp://HOST:587`, or `smtps://HOST:465` for TLS from the start.
    mail.from: The sender's address.
    mail.user: The account at the server.
    mail.password: Its password.
    mail.tls: "Whether `smtp://` must use STARTTLS. Default: `true`, except on loopback."
    mail.ca: A PEM file of the authority to trust, from the configuration's folder.
    mail.remind: "As `slack.remind`. Default: `8h`."
    seen: A context's memory of labels.
    seen.window: "How long it lasts. Default: `24h`."
    aadp: Optional parts of AADP.
    aadp.impersonation: Permits `impersonated` root grants. Evidence still names the real actor.
    aadp.experimental_principals: Permits the principal types `ai` and `collective`.
    limits: Bounds on calls and backlogs.
    services: Services by name, in the form of `tenant`.
  config.limits:
    request_bytes: "The size of a call's arguments: 1 KiB to 256 MiB."
    reply_bytes: The size of an HTTP API's reply, or of its stream.
    request_values: "The JSON values in them: 100 to 10,000,000."
    nesting: "Their depth: up to 512."
    chain_depth: "Grants in one chain: up to 256."
    batch_items: "Items in one batch: up to 10,000."
    bytes_in_flight: One tenant's requests under way in one gateway, and as much again for unread replies. At least 1 MiB.
    pending_approvals: "For each root grant: up to 1,000,000. A large one counts once for each 4 KiB."
    holds: "For each root grant, with open `/v1` calls: up to 1,000,000. A large one counts once for each 4 KiB."
    store_timeout: "The store's deadline: up to `1d`. Default: `5s`."
  config.services.*:
    command: Starts the MCP server, without a shell.
    args: The command's arguments.
    env: Variables besides the [few that it inherits](../guides/mcp-gateway.md#the-servers-process).
    cwd: "Where it runs. Default: the configuration's folder."
    url: "In place of `command`: an MCP server over HTTP."
    api: "In place of either: a plain [HTTP API](../guides/http-gateway.md)."
    headers: Sent to `url` or `api`.
    tls: PEM files, read for each new connection.
    tls.ca: The authority to trust.
    tls.cert: The certificate for mutual TLS.
    tls.key: Its private key.
    transport: "`sse` for a server of the 2024-11-05 transport. Default: Streamable HTTP, and SSE if the server has only that."
    oauth: "`true`, or these settings, for a server at which each person [logs in](../guides/mcp-gateway.md#servers-that-need-oauth). `false` never sends a person's token. Default: a login is needed once the server answers 401."
    oauth.client_id: "A client that you have registered. Default: Procura registers one at each login."
    oauth.client_secret: Its secret.
    oauth.scopes: "What to ask for. Default: what the server names."
    oauth.redirect_uri: "Where `procura login` listens, on loopback. Default: a free port of `http://127.0.0.1/callback`."
    oauth.issuer: The only authorization server to use. It may be at an internal address.
    assertion: Sends a [signed assertion](../guides/http-gateway.md#the-assertion) of who calls.
    decision_point: An outside [AuthZEN service](../guides/authzen.md#ask-an-outside-decision-point) that can refuse calls.
    decision_point.url: Its endpoint. With no path, `/access/v1/evaluation` is added.
    decision_point.headers: Sent with each question.
    decision_point.timeout: "For all questions about one call. Default: `5s`."
    timeout: "How long a call may take. Progress restarts it. Default: `10m`."
    masks: Puts [masks](../guides/mcp-gateway.md#masks) over the secrets in an MCP server's replies, and over an API's own key in its replies.
    roots: "`grant` gives the server the granted folders as its MCP roots."
    labels: Added to those of each tool.
    inspection: The service's [inspection terms](../guides/inspection.md#require-a-level).
    inspection.requires: The level that a chain's ceiling must reach, `I0` to `I7`.
    inspection.accepts: What it takes instead.
    exponents:
      "Decimals of a minor unit, where the service departs from ISO 4217. Under `{ IDR: 0, CLP: 2 }`, 1500 is IDR
      1500 or CLP 15."
    profile: "The [profile](../guides/profiles.md) whose tools it has. One under `tools` takes the place of the profile's."
    overrides: "By tool, [changes](../guides/providers.md#stripe-and-adyen) to the profile's declaration."
    webhook: "Takes its [provider's webhooks](../guides/providers.md#webhooks)."
    webhook.scheme: "How they are signed."
    webhook.secret: "The provider's signing secret. To rotate, list up to eight."
    webhook.live: "Whether live events count, or those of test mode. Default: as the service's key or address shows."
    webhook.payment: "For `standard`: where a message has the payment. Default: `data`."
    webhook.reference: "Where it has the reference, if not where a reply does."
    webhook.field: "Likewise the state."
    webhook.idempotency_key: "Where it has the key that the tool was sent."
    base: "Where the server's relative paths start, as the server names that folder. Default: as its profile reads it from `args`."
    mounts: "For a server in a [container](../guides/profiles.md#containers): `command` reads them from `args`. Or each folder of the container, with its place on this machine or `null`."
    pins: The digests of the profile's tools, by name.
    pin: "`false` turns off [pins](../guides/mcp-gateway.md#pins)."
    changes: "`ask` lets a [new or changed tool](../guides/mcp-gateway.md#pins) run with an approval. Drafts set it. Default: `refuse`."
    descriptions: By tool, what the agent is shown in place of the server's description.
    tools: "Declarations by name. Any other tool is hidden and refused, unless `changes` is `ask`."
  config.services.*.tools.*:
    verbs: What the tool does. Each must be on some resource.
    route: Its method and path in an [HTTP API](../guides/http-gateway.md).
    http: What its route does not say of its requests.
    http.api: "Its base URL, if that is not the service's. It gets the service's `headers`."
    http.body: "The one encoding that it takes. Default: `json` or `form`, and for `DELETE` no body."
    http.lists: "The one way in which it takes a list in a query or a form: `a=1&a=2`, or `a[]=1` and `a[0]=1`. Default: either."
    http.headers: The headers that are arguments, each under its name as written here.
    resources: "What it touches. Default: `mcp://SERVICE/TOOL`."
    resources.path: An argument with a path. The tool receives the absolute path, after symbolic links.
    resources.base: "Where a relative path starts. Without it, one is invalid, and a command starts in the project's folder."
    resources.from: An argument with the folder that a relative path starts in. It implies `keep`.
    resources.keep: The path is checked, and the tool receives it as it was written.
    resources.deep: "Whether the tool works on all that is below a folder. Default: if it moves, copies or deletes."
    resources.becomes_base: The call makes this folder the server's base for later calls.
    resources.uri: Templates. The first whose arguments are all given names the resource.
    resources.of: An argument to take apart with `match`.
    resources.match: A regular expression for the whole of it. Its named groups are variables of the templates.
    resources.otherwise: The template for a value that does not match.
    resources.split: The argument is a list in one text, in JSON or with commas. For a path, it implies `keep`.
    resources.pick: The argument is JSON, and this member of each object counts. For a path, it implies `keep`.
    resources.git: "The words of the git command that the tool stands for. `force?-f` is there if the argument `force` is true, and `!force?-n` if not."
    resources.in: An argument with the repository's folder.
    resources.page: "What the tool does to a [browser's page](../guides/profiles.md#browsers)."
    resources.to: An argument with the address to open.
    resources.shown_as: A regular expression whose first group finds a page's address in a line of a reply.
    resources.when: The entry counts only if these arguments have one of these values.
    resources.unless: The entry does not count if they have.
    resources.remote_path: An argument with a path that is not known to be on this machine. Rules judge it by its names, and the tool receives it unchanged.
    resources.under: The template that those names are added to.
    resources.shared: "The server may see the project. The names of Procura's files are refused, and a path that is absolute or has `..` is `outside`."
    resources.url: An argument with a URL. The resource leaves out its user, query and fragment.
    resources.command: An argument with a shell command. Its files, hosts and programs are the resources, each with its own verb.
    resources.cwd: An argument with the folder that the command starts in.
    resources.sql: "An argument with [SQL](../guides/databases.md). Its tables are the resources, each with its own verb."
    resources.dialect: "`postgresql`, or by default `any`: SQL that MySQL or SQLite could read otherwise is unreadable."
    resources.search_path: "The schemas in which the database looks for a table. Default: `public`."
    resources.default: What the tool receives if the argument is missing.
    resources.optional: The argument may be missing, and then adds no resource and no verb.
    resources.verbs: "The tool's verbs that apply here. Default: all."
    labels: Added to the context's `seen` when a call is allowed.
    only_reads: "By argument, the values with which a call has only the verb `read`, as in `{ action: [list], url: [null] }`. Null stands for leaving it out."
    each: The argument that holds the items of a batch.
    money: What budgets count.
    money.amount: The argument with a positive decimal of up to 15 digits. Nothing is rounded.
    money.currency: The argument with an ISO 4217 code.
    money.currency.const: A fixed code instead.
    money.unit: "`major`, or `minor` for cents."
    money.refund: It [gives money back](../guides/money.md#refunds) to the budget that paid it.
    money.otherwise: "With `spend`, a refund of a payment that was not made here is spending. Default: `deny`."
    money.rest: "The amount of a call that gives none."
    money.rest.of: "The fact with the whole amount."
    money.rest.less: "The fact with what is already gone of it."
    money.payment: "The arguments that name the refunded payment: its reference, or its business key. Default: those that the paying tool's `once` names."
    outcome: How to read [what became of a payment](../guides/money.md#outcomes-that-come-later).
    outcome.field: Where a reply has its state.
    outcome.reference: Where it has the provider's id of the payment.
    outcome.done: The states that spend it. A number is an HTTP status.
    outcome.pending: Those that keep it held.
    outcome.failed: Those that free it, or reverse it.
    outcome.events: "The kinds of a [webhook's](../guides/providers.md#webhooks) events that are about it. Default: any, by its reference alone."
    outcome.account: "The arguments that can pick the provider's account. Events of another are ignored."
    outcome.lookup: "Ways to [ask its provider](../guides/providers.md#lookups) about a hold."
    outcome.lookup.url: "Fetched with GET, without redirects. It must give JSON of up to 4 MiB."
    outcome.lookup.headers: "Sent with it."
    outcome.lookup.function: "In place of `url`: a [function of the host](library.md#open)."
    outcome.lookup.list: "Where the answer has a list to search, or `true` if it is one."
    outcome.lookup.where: "By path, the values of the item that is looked for."
    outcome.lookup.at: "Where that item has the payment. Default: it is the payment."
    outcome.lookup.more: "Where the answer says that the list goes on."
    outcome.lookup.cursor: "The query parameter that takes the last item's `id`, for the next of up to 20 pages."
    outcome.lookup.field: "In place of the outcome's."
    outcome.lookup.reference: "Likewise."
    outcome.lookup.done: "With `pending` and `failed`, in place of the outcome's lists. A number is the status of the answer."
    outcome.lookup.pending: "See `done`."
    outcome.lookup.failed: "See `done`."
    outcome.lookup.not_found: "Frees a hold that the provider does not have."
    outcome.lookup.not_found.after: "Only once the hold is this old."
    outcome.lookup.not_found.until: "And only before this age, if the provider forgets."
    outcome.lookup.timeout: "Default: `30s`."
    outcome.lookup_after: "The age at which a hold is first looked up. Default: `10s`."
    uses: By unit or currency, [what a call uses up](../guides/money.md#quantities-and-costs). A plain value is short for `most`.
    uses.*.most: What is reserved, from the arguments.
    uses.*.used: "What is spent, from the reply. Default: the most."
    once: "Its [business key](../concepts.md#repeats). A plain list is short for `{ key: [...] }`."
    once.key: The arguments that name one event, each of up to 4,096 characters. A batch's keys may average 512.
    once.scope: "Tools with one scope refuse each other's repeats. Another name keeps a tool apart. Default: `SERVICE/TOOL`."
    once.exact: Compares keys as written. Otherwise letter case, outer spaces and Unicode variants are ignored.
    once.optional: "A call that lacks one of the arguments runs without a business key."
    once.up_to: The fact with the amount up to which the key is paid in [instalments](../guides/money.md#instalments).
    once.up_to.amount: That fact.
    once.up_to.unit: "`major`, or `minor` for cents."
    once.up_to.currency: The fact with the only currency in which it is paid.
    once.part: The argument that tells one instalment from another.
    secret: Arguments kept out of evidence. No resource, money, key, fact, limit or rule may read one.
    facts: What to look up for rules and approvers. If a lookup fails, the call is `unavailable`.
    facts.*.url: Fetched with GET, without redirects. It may have `{argument}` after the host, or be a path below the service's `api`. It must give JSON of up to 1 MiB.
    facts.*.headers: Sent with it.
    facts.*.as: "By name, the path of each value to take from the answer."
    facts.*.otherwise: "For a call that lacks an argument of `url`."
    facts.*.otherwise.url: "In place of the fact's."
    facts.*.otherwise.as: "Likewise."
    facts.*.function: "In place of `url`: a [function of the host](library.md#open)."
    facts.*.fields: The fields to keep, by default all. They bind an approval, so leave out any that changes by itself.
    facts.*.max_age: How long to reuse an answer. Approvals always use fresh facts.
    facts.*.timeout: "Default: `5s`."
    errors:
      "`no-effect` frees a call on any error reply but a 3xx, a 5xx, a JSON-RPC internal error, a timeout or a broken connection. Otherwise an error makes a
      hold."
    errors.no-effect:
      "Only these codes free it: a JSON-RPC code, or an error's `status`, `statusCode` or `code`, also in
      its `response` or `cause`."
    timeout: "Default: the service's."
    schema: A JSON Schema for the arguments, besides the server's. `format` is not checked.
    pin: The digest of its expected definition.
  config.serve:
    url: The origin at which callers reach it. Set it behind a proxy, and for replicas.
    hosts: More names to answer under.
    origins: Other origins whose pages may call it.
    tls: PEM files, read at start.
    tls.cert: The certificate.
    tls.key: Its private key.
    token_ttl: "From `1s` to `1h`. Default: `15m`."
    rate: "Requests a second for each agent, operator or anonymous address. Beyond it: 429."
    max_in_flight: "Agents' requests under way at one service of one tenant. Beyond it: 503."
    max_servers: Connections to MCP servers.
    idle: "How long an unused connection is kept. Default: `10m`."
    drain: "How long a shutdown waits for calls. Default: `25s`."
    metrics_token: "The Bearer token for all metrics: at least 16 characters."
  config.issuers:
    url: The token's `iss`, or the SPIFFE trust domain of its `sub`.
    jwks: "The URL of its keys or SPIFFE bundle. Default: found by discovery."
    audience: "The `aud` to expect, or several. Without `{service}` in it, a token works at every service. Default: the service's URL."
    tenant: The claim that names the tenant.
    tenants: The tenants that it may name, or `"*"`. Required with `tenant`.
    advertise: Lists it in the public resource metadata. A customer's issuer is left out by default.
    principal: "The claim that names the principal. Default: `sub`, or none with `actor: sub`."
    actor: "The claim that names the actor, such as `act.sub`. Default: `azp`, `client_id`, `appid` or `cid`."
    context: The claim that names the context.
    profile: The [authentication profile](grants.md#terms) of its logins.
    step_up_acr: The `acr` values, or Entra's `acrs`, that count as a step up.
    groups: The claim with a person's groups.
    scopes: What each of its [scopes](../guides/identity.md#scopes) allows, as verbs or `all`. No other then counts.
    templates: The templates from which its tokens get a grant unasked, or `"*"`.
  config.console:
    session: "How long a login lasts: `1m` to `30d`. Default: `12h`."
    oidc: The OpenID provider.
    oidc.issuer: Its URL, exactly as in its metadata.
    oidc.client_id: The console's id there.
    oidc.client_secret: Without one, the console is a public client.
    oidc.scopes: Scopes besides `openid`.
    oidc.person: The person's id. Use only unique claims that people cannot change.
    oidc.groups: The claim that lists groups, up to 1,000.
    access: Who gets in. A person has the roles of all entries that match.
    access.people: Ids, or `"*"`.
    access.groups: Members of any of these. `{tenant}` stands for each tenant's name.
    access.tenants: 'The tenants that it opens, or `"*"`. Default: the configuration''s own.'
    access.roles: Their roles.
  policy:
    version: The only version is `1`.
    default: "`allow`: whatever the grant covers. `deny`: only what a rule allows or asks about too."
    starter: The services that get the [starter rules](#starter-rules).
    rules: Up to 100,000, in any order.
  policy.rules:
    name: Unique.
    description: For people.
    tools: "`service/tool`, or `service/*`."
    verbs: "[Verbs](configuration.md#verbs)."
    resources: Globs. `**` goes anywhere, dot files match, and `*.pem` matches at any depth.
    actors: Ids.
    except: Globs of resources that a deny or approval rule leaves out.
    commands: Programs with their subcommands and flags, such as `git push`. Wrappers and other flags are ignored, and anything may follow. To deny or ask, a flag also matches when cut short, and common ones of `git` and `rm` in their other spellings.
    overridable: An [exception](#exceptions) lifts it.
    when: A condition that must hold.
    unless: A condition that must not.
    effect: What a match does.
    approval: Terms of the approval.
    approval.ttl: "From the request until it expires, answered or not. Default: `72h`."
    approval.approvers: "Whose answers count: people, and [groups](../guides/approvers.md#people-and-groups) as `group:NAME`. Default: anyone's."
    approval.quorum: "How many different people must approve: up to 100."
    approval.exclude_principal: The principal's own answer does not count.
    approval.passkey: Each approver must confirm with a [passkey](../guides/console.md#passkeys).
    approval.standing: "How long an approval may [stand](../concepts.md#approvals): up to `30d`, `true` for that, or `always`."
    obligations: "[Steps](../guides/endpoints.md#obligations) that must succeed before the call leaves."
  fixtures:
    fixtures: Calls, each with what the policy should say of it.
  fixtures.fixtures:
    name: Unique in its file.
    tool: As `service/tool`.
    args: The call's arguments.
    facts: By name. For a batch, one mapping or a list.
    facts_not_found: The facts whose URL answered 404.
    history: 'What each [look back](#history) gives, this call included, as in `sum("7d"): 9000`. For a batch, one mapping or a list. Default: no earlier call.'
    hints: The host's hints.
    claims: The token's.
    seen: The context's labels.
    confined: The call runs in the sandbox.
    time: "Default: now."
    actor: "Default: the grant's."
    actor_version: The caller's version.
    purpose: The call's purpose.
    grant: "A grant, whole or in part, or a list with the root first. Default: one that covers everything."
    derived: Each item as it was resolved, in place of validation. `--save` writes it.
    derived.resources: Its URIs.
    derived.effects: Its effects, where resources have their own verbs.
    derived.effects.verbs: One effect's verbs.
    derived.effects.resources: Its resources.
    derived.effects.traits: Its traits.
    derived.effects.command: The words of its command.
    derived.summary: The whole command.
    derived.aliases: Its paths as written.
    derived.folders: Those that are folders.
    derived.forbidden: Those that no grant covers.
    derived.money: Its money.
    derived.money.amount: In major units.
    derived.money.currency: An ISO 4217 code.
    expect: "`allow`, `approval`, `deny`, or `failure` for a call that is unavailable."
    code: A reason code that it must have. An invalid call passes only with its code.
    rule: A rule that must match or fail.
  ENTITY:
    type: On input an id alone will do, and its prefix gives the type.
    id: What Procura compares.
    status: Stored. It blocks nobody.
    issuer: Stored.
    display_name: Stored.
  grant:
    aadp_version: '`"0.1"`.'
    authority_id: "Its id, never reused. Default: random."
    authority_context_id: The only context in which it works. A child keeps it.
    relationship: "`direct` if principal and actor are one, else `delegated`. `impersonated` needs `aadp.impersonation`."
    principal: The entity for whom the agent acts. Required of a root.
    actor: The entity that may use it.
    authority_source: Stored, and inherited.
    authority_source.type: "Default: `local_runtime_policy`."
    authority_source.issuer: Stored. Inspections disclose the root's.
    authority_source.reference: Stored.
    authority_source.profile: Stored.
    resources:
      Up to 1,000 URIs or paths. `*` is one whole segment, and a closing `**` is that node and all below. Links are
      resolved once, at issue. Required of a root.
    aars_actions: The verbs that it allows. Required of a root.
    purposes: A call must name one of them, unless there is only one.
    limits: An omitted limit adds no bound. An empty list allows nothing.
    limits.calls: Calls for life, with its descendants'.
    limits.budgets: Up to 32. Any other currency is then refused.
    limits.budgets.amount: In major units.
    limits.budgets.currency: An ISO 4217 code.
    limits.budgets.per: A calendar `day`, `week`, `month`, `quarter` or `year`, or a rolling window such as `7d`, which is up to 1% longer than stated. Without it, the budget is for life. Held money counts at any age.
    limits.budgets.time_zone: Where a calendar period starts, such as `Europe/Berlin`.
    limits.budgets.rates: Other currencies that count against it, each with what one unit is worth.
    limits.quotas: Up to 32 caps on calls, or on what tools declare under `uses`.
    limits.quotas.amount: A whole number.
    limits.quotas.unit: "`calls`, or a word such as `tokens`."
    limits.quotas.per: As for a budget.
    limits.quotas.time_zone: As for a budget.
    limits.tools: Only these, as `service/tool`.
    limits.step_up: Asks for a stronger login, for some calls alone.
    limits.step_up.verbs: Those with any of these verbs.
    limits.step_up.within: How recent it must be.
    limits.approvers: Every approval under it needs one of these people or groups. A child may only shorten the list.
    limits.args: Bounds by tool and argument. A missing value fails, and each item of a list must pass.
    limits.args.*.*.in: The permitted values.
    limits.args.*.*.min: The least.
    limits.args.*.*.max: The most.
    delegation: Whether it may have children. Not inherited.
    delegation.redelegation: "`true` permits them."
    delegation.max_depth: "How many levels. Default: 1, or one fewer than its parent's."
    delegation.current_depth: Procura writes it.
    delegation.attenuation_required: Always true.
    inspection: What a service may [learn about the agent](../guides/inspection.md).
    inspection.required: "The level that it must disclose on demand. Default: `I0`."
    inspection.ceiling: "The highest level disclosed. Default: `I3`."
    inspection.retention: How long a service may keep a disclosure.
    inspection.redisclosure: "Whether it may pass one on. Default: `false`."
    inspection.training_use: "Whether it may train on one. Default: `false`."
    inspection.purpose: A demand for another purpose is refused.
    inspection.third_party_isolation: Always true.
    assurance: "[How the caller must have logged in](../guides/identity.md#step-up)."
    assurance.authentication_profile: The kind of login.
    assurance.step_up_required: The login must be a step up.
    assurance.freshness_seconds: The greatest age of the first login.
    assurance.alternative_assurance: Offers in place of an inspection. Only `signed_receipt` and `human_confirmation` admit a call.
    approval: Makes every call under it need an approval.
    approval.required: A type or a threshold implies it.
    approval.type:
      "`user` (anyone), `principal`, `reviewer` (not the principal), `multi_party` (two by default) or `none`.
      `organization` and `external_authority` are refused, since Procura cannot tell who speaks for them."
    approval.threshold: How many different people must approve.
    proof_references: Stored, never verified and not inherited. Put no live token here.
    proof_references.type: Stored.
    proof_references.reference: Stored.
    proof_references.issuer: Stored.
    issued_at: "Default: now."
    not_before: When it starts.
    expires_at: When it ends. Required of a root.
    renewal: Without it, an operator renews at will.
    renewal.required: With `false`, a missed renewal ends nothing.
    renewal.interval: It lapses unless it is renewed this often, and by no more than this.
    renewal.max_continuous_duration: Its latest end, from `issued_at`.
    renewal.on_failure: "`request_new_authority` forbids renewal after a lapse. The others are alike."
    revocation: Procura writes it.
    revocation.status: Its state, given its ancestors.
    revocation.propagate_to_descendants: Always true.
    revocation.reference: Stored.
    parent_authority_id: Procura writes it.
    metadata: Stored, and not inherited.
    delegation_chain: Procura writes it, with one hop for each grant.

# The reason codes for which src/server/views/meanings.ts has no sentence, or a less exact one.
codes:
  TOOL_CHANGED: The server's definition of the tool differs from its [pin](../guides/mcp-gateway.md#pins).
  RESOURCE_NOT_ALLOWED: A resource is outside a grant, is one of Procura's own files, or is a URL with a hidden `..`.
  REDELEGATION_NOT_ALLOWED: The parent permits no children.
  DELEGATION_DEPTH_EXCEEDED: The chain would pass `max_depth` or `limits.chain_depth`.
  CHILD_WIDENS_ACTIONS: The child has a verb that its parent lacks.
  CHILD_WIDENS_RESOURCES: A resource fits within no single resource of the parent.
  CHILD_WIDENS_PURPOSES: The child has a purpose that its parent lacks.
  CHILD_WIDENS_LIMITS: Its limits, approval or assurance terms are looser.
  CHILD_WIDENS_TIME: Its start, end or renewal terms are looser.
  CHILD_WIDENS_INSPECTION: Its inspection terms are looser.
  AUTHORITY_LAUNDERING: An agent issues or renews a grant, approves under its own root, or registers as a person. Or a grant misstates its principal, parent, chain or relationship.
  CONFUSED_DEPUTY: The [context](../concepts.md#contexts) serves another root grant of this principal, or of the agent itself.
  CROSS_PRINCIPAL_LEAKAGE: The context serves another principal.
  REPLAY_DETECTED: The nonce was used under this root grant.
  DUPLICATE_REQUEST: The business key is spent or held, or comes twice in one batch.
  UNSUPPORTED_PRINCIPAL: The principal's type is `ai` or `collective`, and `aadp.experimental_principals` is off.
  STATE_PROVIDER_MISSING: An inspection above I3 needs a [state provider](../guides/inspection.md#state-providers), and there is none.
  GRANT_INVALID: The grant is malformed, or has a term that cannot be enforced.
  GRANT_ID_TAKEN: The id was used before.
  RENEWAL_NOT_ALLOWED: The terms forbid it, or the new expiry has passed.
  RENEWAL_SHORTENS: The grant would end sooner than it does now, and `shorten` was not given.
  APPROVAL_NOT_FOUND: There is no such approval.
  APPROVAL_NOT_PENDING: "It is answered or closed. For `revoke`: it is not yet given."
  APPROVER_NOT_ALLOWED: The terms do not count this approver.
  PASSKEY_REFUSED: A passkey did not sign for this, or may not be added.
  STANDING_NOT_ALLOWED: The terms permit no such standing approval, or the call may be a repeat.
  HOLD_NOT_FOUND: There is no such open hold.
  TENANT_NOT_FOUND: There is no such tenant.
  TENANT_EXISTS: A tenant has that name already.
  CREDENTIAL_NOT_FOUND: There is no such agent or operator, or the token was ended.
  DECISION_NOT_FOUND: The log has no such decision.
  EVIDENCE_BUSY: An archive or an erasure kept changing the log. Try again when it has ended.
  POSITION_ARCHIVED: The records that a follower needs next were archived. Read them from the archive.
  POSITION_LOST: A follower has read records that the log no longer has, because the store went back in time.
  SECRET_IN_USE: A call that was reserved under an earlier secret key has not ended, so that key was not retired.
  EVIDENCE_ALTERED: The store, an export or a receipt is not what was signed.
  DECISION_NOT_REPRODUCIBLE: No fixture can reproduce the recorded decision.
  FIXTURES_FAILED: A fixture fails, or there are none.
  CHANGE_NOT_ACKNOWLEDGED: The policy has material changes, and their digest was not given.
  RELEASE_NOT_ALLOWED: There is nothing to roll back to, a first release has a scope, or another operator came first.
  MASK_IN_ARGUMENTS: An argument holds a mask of Procura's, which would take the place of a real value.
  SANDBOX_UNAVAILABLE: "`procura run` could start no sandbox, and ran nothing."
  ACCOUNT_NOT_CONNECTED: The service needs a login, and the grant's principal has none that works. Connect one with `procura login`, or in the console.
  LOGIN_FAILED: An account could not be connected, or the server named a URL that Procura does not open.
  SETUP_NOT_ACCEPTED: A coding agent's set-up is new or has changed. Accept it with `procura wrap`.
  CONFIGURATION_INVALID: The configuration is wrong or needs an unset variable, or the keys do not fit the store.
