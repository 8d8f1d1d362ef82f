/** What each kind of statement does to its target. */
import type { Verb } from '../../core/grants/verbs.ts';
import { isHarmlessSetting, isSecretSetting } from './builtins.ts';
import { type Findings, namesOf, type Tree } from './findings.ts';

/** Gives what is left of the statement. Each table in that is read, and each function in it is called. */
type Judge = (node: Tree, found: Findings) => unknown;

const MERGE_VERBS: Record<string, Verb> = { CMD_INSERT: 'create', CMD_UPDATE: 'update', CMD_DELETE: 'delete' };
const RELATIONS = /^OBJECT_(TABLE|VIEW|MATVIEW|FOREIGN_TABLE|SEQUENCE|INDEX)$/;
/** These are named by their table and then their own name. */
const PARTS = /^OBJECT_(COLUMN|TABCONSTRAINT|TRIGGER|RULE|POLICY)$/;

const optionsOf = (list: readonly Tree[] | undefined): Tree[] => (list ?? []).map((each) => each.DefElem);

/** The target in `field` is one table or a list of them, and no WITH hides it. */
const does =
  (verbs: Verb | ((node: Tree) => Verb[]), field = 'relation'): Judge =>
  (node, found) => {
    const { [field]: target, ...rest } = node;
    const all = typeof verbs === 'string' ? [verbs] : verbs(node);
    for (const verb of node.returningClause ? [...all, 'read' as const] : all) {
      if (!target) found.verbs.add(verb);
      else for (const each of [target].flat()) found.table(verb, each.VacuumRelation?.relation ?? each.rel ?? each);
    }
    return rest;
  };

const harmless: Judge = (node) => node;

function object(verb: Verb, type: string, name: Tree, found: Findings): void {
  const parts = namesOf(name.List?.items ?? [name]);
  if (RELATIONS.test(type)) found.named(verb, parts);
  else if (PARTS.test(type) && parts.length > 1) found.named(verb, parts.slice(0, -1));
  else if (type === 'OBJECT_SCHEMA') found.schema(verb, parts[0] as string);
  else found.verbs.add(verb);
}

function verbOfAlteration({ AlterTableCmd: { subtype } }: Tree): Verb {
  if (subtype === 'AT_DropColumn') return 'delete';
  return /Owner|RowSecurity/.test(subtype) ? 'change_privilege' : 'update';
}

/** Under another name, a table is out of reach of the rules that name it. So to rename it is also to read it. */
const moves: Judge = (node, found) => {
  const { relation, renameType, subname, newname, newschema } = node;
  if (renameType === 'OBJECT_SCHEMA') for (const verb of ['read', 'update'] as const) found.schema(verb, subname);
  if (!relation || !(newschema || RELATIONS.test(renameType))) return does('update')(node, found);
  found.table('create', newschema ? { ...relation, schemaname: newschema } : { ...relation, relname: newname });
  return does(() => ['read', 'update'])(node, found);
};

const liftsReadOnly = (options: readonly Tree[] | undefined): boolean =>
  optionsOf(options).some(({ defname, arg }) => defname === 'transaction_read_only' && !arg.A_Const.ival.ival);

const sets: Judge = ({ kind, name = 'all', args = [] }, found) => {
  const setting = name.toLowerCase();
  const isTransaction = kind === 'VAR_SET_MULTI' && setting !== 'transaction snapshot';
  if (isTransaction ? !liftsReadOnly(args) : isHarmlessSetting(setting)) return;
  if (setting === 'role' || setting === 'session_authorization') found.verbs.add('change_privilege');
  if (setting === 'search_path') found.searchAlso(args.flatMap((each: Tree) => each.A_Const?.sval?.sval || []));
  // It outlasts the call, on a connection that later calls may get.
  found.unreadable(`setting ${setting} may change what later statements do`);
};

const JUDGES: Record<string, Judge> = {
  SelectStmt: harmless,
  DeclareCursorStmt: harmless,
  FetchStmt: harmless,
  ClosePortalStmt: harmless,
  DeallocateStmt: harmless,
  UnlistenStmt: harmless,
  VariableSetStmt: sets,
  VariableShowStmt({ name }, found) {
    if (isSecretSetting(name)) found.unreadable(`${name} may hold a password`);
  },
  TransactionStmt({ kind, options }, found) {
    if (kind.includes('PREPARE')) found.unreadable('a prepared transaction outlasts its connection');
    else if (liftsReadOnly(options)) found.verbs.add('update');
  },
  ExplainStmt({ query, options }, found) {
    const isOff = (arg: Tree | undefined) =>
      /^(false|off)$/i.test(arg?.String?.sval) || (arg?.Integer && !arg.Integer.ival);
    found.isPlanOnly = optionsOf(options).every(({ defname, arg }) => defname !== 'analyze' || isOff(arg));
    return query;
  },
  PrepareStmt({ name, query }, found) {
    found.prepared.add(name);
    return query;
  },
  ExecuteStmt({ name, params }, found) {
    if (!found.prepared.has(name)) found.unreadable(`${name} was prepared elsewhere`);
    return params;
  },

  InsertStmt: does(({ onConflictClause }) =>
    onConflictClause?.action === 'ONCONFLICT_UPDATE' ? ['create', 'update'] : ['create'],
  ),
  UpdateStmt: does('update'),
  DeleteStmt: does('delete'),
  MergeStmt: does(({ mergeWhenClauses }) =>
    mergeWhenClauses.map(({ MergeWhenClause }: Tree) => MERGE_VERBS[MergeWhenClause.commandType] ?? 'update'),
  ),
  CopyStmt(node, found) {
    if (node.filename !== undefined || node.is_program) found.unreadable("it reaches the server's files or programs");
    return node.relation ? does(node.is_from ? 'create' : 'read')(node, found) : node;
  },
  TruncateStmt(node, found) {
    if (node.behavior === 'DROP_CASCADE') found.unreadable('CASCADE empties tables that it does not name');
    return does('delete', 'relations')(node, found);
  },
  LockStmt: does('update', 'relations'),
  VacuumStmt: does('update', 'rels'),
  ReindexStmt: does('update'),
  ClusterStmt: does('update'),
  RefreshMatViewStmt: does('update'),
  ListenStmt: does('subscribe'),
  NotifyStmt: does('communicate'),

  CreateStmt(node, found) {
    // A parent shows its children's rows.
    for (const parent of node.inhRelations ?? []) found.table('update', parent);
    return does('create')(node, found);
  },
  CreateTableAsStmt: does('create', 'into'),
  ViewStmt: does(({ replace }) => (replace ? ['create', 'update'] : ['create']), 'view'),
  CreateSeqStmt: does('create', 'sequence'),
  AlterSeqStmt: does('update', 'sequence'),
  CreateEnumStmt: does('create'),
  AlterEnumStmt: does('update'),
  CreateSchemaStmt({ schemaname, schemaElts }, found) {
    if (schemaname && !schemaElts) return found.schema('create', schemaname);
    found.verbs.add('create');
    found.unreadable('it creates things in a schema of its own');
    return schemaElts;
  },
  IndexStmt: does('update'),
  AlterTableStmt: does(({ cmds }) => cmds.map(verbOfAlteration)),
  ReplicaIdentityStmt: harmless,
  RenameStmt: moves,
  AlterObjectSchemaStmt: moves,
  CommentStmt: ({ objtype, object: name }, found) => object('update', objtype, name, found),
  DropStmt({ removeType, objects, behavior }, found) {
    if (behavior === 'DROP_CASCADE') found.unreadable('CASCADE drops things that it does not name');
    for (const name of objects) object('delete', removeType, name, found);
  },

  GrantStmt({ objtype, targtype, objects }, found) {
    for (const each of objects) {
      if (each.RangeVar) found.table('change_privilege', each);
      else object('change_privilege', targtype === 'ACL_TARGET_OBJECT' ? objtype : 'OBJECT_SCHEMA', each, found);
    }
  },
  CreatePolicyStmt: does('change_privilege', 'table'),
  AlterPolicyStmt: does('change_privilege', 'table'),
};

function verbByName(type: string): Verb | undefined {
  if (/Role|Owner|Owned|Privileges|UserMapping/.test(type)) return 'change_privilege';
  if (type.startsWith('Drop')) return 'delete';
  return type.startsWith('Create') ? 'create' : undefined;
}

/** Records what the statement does to its target, and gives the rest of it. */
export function judgeStatement(type: string, node: Tree, found: Findings): unknown {
  const judge = JUDGES[type];
  if (judge) return judge(node, found);
  // Such as DO, CALL, and the definitions of functions, triggers, extensions and roles.
  found.unreadable('what this kind of statement does is not in its text');
  const verb = verbByName(type);
  if (verb) found.verbs.add(verb);
  return node.relation ? does('update')(node, found) : node;
}
