/** What PostgreSQL itself provides, as far as it matters to what a statement does. */
import { isSecretName } from '../../util/secrets.ts';

const setOf = (...lines: string[]): ReadonlySet<string> => new Set(lines.join(' ').split(' '));

/** Pure functions whose result is a row, so that a name after it is one of its columns. */
export const ROW_FUNCTIONS = setOf(
  'json_each json_each_text json_populate_record json_populate_recordset json_to_record json_to_recordset',
  'jsonb_each jsonb_each_text jsonb_populate_record jsonb_populate_recordset jsonb_to_record jsonb_to_recordset',
  'aclexplode pg_get_keywords pg_options_to_table pg_partition_tree',
);

/** They change nothing, and read only their arguments, the clock, chance, or the description of the database. */
export const PURE_FUNCTIONS = setOf(
  ...ROW_FUNCTIONS,
  // Aggregates and windows
  'any_value array_agg avg bit_and bit_or bit_xor bool_and bool_or corr count covar_pop covar_samp every max min mode',
  'percentile_cont percentile_disc range_agg range_intersect_agg regr_avgx regr_avgy regr_count regr_intercept regr_r2',
  'regr_slope regr_sxx regr_sxy regr_syy stddev stddev_pop stddev_samp string_agg sum var_pop var_samp variance xmlagg',
  'cume_dist dense_rank first_value lag last_value lead nth_value ntile percent_rank rank row_number',
  // Numbers
  'abs acos acosd acosh asin asind asinh atan atan2 atan2d atand atanh cbrt ceil ceiling cos cosd cosh cot cotd degrees',
  'div exp factorial floor gcd lcm ln log log10 min_scale mod pi pow power radians random random_normal round scale sign',
  'sin sind sinh sqrt tan tand tanh trim_scale trunc width_bucket num_nonnulls num_nulls',
  // Text and bytes
  'ascii bit_count bit_length btrim casefold char_length character_length chr concat concat_ws convert convert_from',
  'convert_to decode encode format get_bit get_byte initcap is_normalized left length like_escape lower lpad ltrim md5',
  'normalize octet_length overlay parse_ident position quote_ident quote_literal quote_nullable regexp_count regexp_instr',
  'regexp_like regexp_match regexp_matches regexp_replace regexp_split_to_array regexp_split_to_table regexp_substr',
  'repeat replace reverse right rpad rtrim set_bit set_byte sha224 sha256 sha384 sha512 similar_to_escape split_part',
  'starts_with string_to_array string_to_table strpos substr substring to_ascii to_bin to_hex to_oct translate unistr',
  'upper hashtext gen_random_uuid uuidv4 uuidv7',
  // Time
  'age clock_timestamp date_add date_bin date_part date_subtract date_trunc extract isfinite justify_days justify_hours',
  'justify_interval make_date make_interval make_time make_timestamp make_timestamptz now overlaps statement_timestamp',
  'timeofday timezone to_char to_date to_number to_timestamp transaction_timestamp',
  // Casts that are written as calls
  'bool date float4 float8 int2 int4 int8 interval money name numeric text time timestamp timestamptz varchar',
  // Arrays, ranges and enums
  'array_append array_cat array_dims array_fill array_length array_lower array_ndims array_position array_positions',
  'array_prepend array_remove array_replace array_reverse array_sort array_to_string array_upper cardinality',
  'generate_series generate_subscripts trim_array unnest daterange int4range int8range numrange tsrange tstzrange',
  'isempty lower_inc lower_inf range_merge upper_inc upper_inf enum_first enum_last enum_range',
  // JSON and XML
  'array_to_json row_to_json to_json to_jsonb jsonb_contains jsonb_exists jsonb_exists_all jsonb_exists_any jsonb_insert',
  'jsonb_path_exists jsonb_path_match jsonb_path_query jsonb_path_query_array jsonb_path_query_first jsonb_pretty',
  'jsonb_set jsonb_set_lax xml_is_well_formed xmlcomment xmlexists xpath xpath_exists',
  ...[
    'agg array_elements array_elements_text array_length build_array build_object extract_path extract_path_text',
    'object object_agg object_keys strip_nulls typeof',
  ].flatMap((line) => line.split(' ').flatMap((name) => [`json_${name}`, `jsonb_${name}`])),
  // Text search, addresses and geometry
  'numnode phraseto_tsquery plainto_tsquery setweight strip to_tsquery to_tsvector ts_headline ts_rank ts_rank_cd',
  'tsvector_to_array websearch_to_tsquery abbrev broadcast family host hostmask masklen netmask network set_masklen',
  'area box center circle point polygon radius',
  // The description of the database
  'acldefault col_description current_database current_schema current_schemas format_type obj_description version',
  'has_any_column_privilege has_column_privilege has_database_privilege has_function_privilege has_schema_privilege',
  'has_sequence_privilege has_table_privilege inet_client_addr inet_server_addr inet_server_port pg_backend_pid',
  'pg_blocking_pids pg_collation_for pg_column_size pg_database_size pg_encoding_to_char pg_function_is_visible',
  'pg_get_constraintdef pg_get_expr pg_get_function_arguments pg_get_function_identity_arguments pg_get_function_result',
  'pg_get_functiondef pg_get_indexdef pg_get_partkeydef pg_get_ruledef pg_get_serial_sequence pg_get_triggerdef',
  'pg_get_userbyid pg_get_viewdef pg_has_role pg_indexes_size pg_is_in_recovery pg_postmaster_start_time',
  'pg_relation_size pg_size_bytes pg_size_pretty pg_table_is_visible pg_table_size pg_total_relation_size',
  'pg_type_is_visible pg_typeof shobj_description to_regclass to_regnamespace to_regproc to_regrole to_regtype',
);

/** The same, of MySQL and SQLite. */
export const PURE_ELSEWHERE = setOf(
  'if ifnull iif isnull group_concat total json_group_array json_group_object rand truncate typeof database uuid',
  'instr locate lcase ucase substring_index find_in_set hex printf json_extract json_unquote json_length json_contains',
  'json_type json_valid json_keys curdate curtime date_format date_sub datediff datetime julianday strftime unixepoch',
  'from_unixtime unix_timestamp str_to_date timestampdiff timediff last_day year quarter month monthname week yearweek',
  'day dayname dayofmonth dayofweek weekday hour minute second',
);

/** The last few are those of pgvector and pg_trgm. */
export const OPERATORS = setOf(
  '= <> < > <= >= + - * / % ^ |/ ||/ @ & | # ~ << >> || ~~ ~~* !~~ !~~* ~* !~ !~* ^@ -> ->> #> #>> #- @> <@ ? ?| ?& @?',
  '@@ @@@ !! && &< &> -|- <<= >>= <-> ~= ## @-@ <<| |>> &<| |&> <^ >^ ?# ?- ?-| ?|| <=> <#> <+> <% %>',
);

/** They hold passwords, or rows and samples of other tables. The last two lines are SQLite's and MySQL's. */
const REVEALING = setOf(
  'pg_authid pg_shadow pg_user_mapping pg_user_mappings _pg_user_mappings user_mapping_options pg_subscription',
  'pg_hba_file_rules pg_file_settings pg_largeobject decrypted_secrets',
  'pg_statistic pg_statistic_ext_data pg_stats pg_stats_ext pg_stats_ext_exprs',
  'sqlite_dbpage sqlite_dbdata sqlite_stat3 sqlite_stat4 pragma_optimize',
  'column_statistics',
);

export const isRevealing = (schema: string, table: string): boolean =>
  REVEALING.has(table.toLowerCase()) || /^(pg_toast|mysql$)/i.test(schema);

export const isSecretSetting = (name: string): boolean =>
  isSecretName(name.replaceAll('.', '_')) || /conninfo|_command$/i.test(name);

/** They change neither what a name means, nor how text is read, nor anybody's rights. */
export const isHarmlessSetting = (name: string): boolean =>
  /^(enable_(\w*(scan|join|sort|agg)|nestloop|material|memoize)|(statement|lock)_timeout|timezone|(date|interval)style|application_name|work_mem|jit|extra_float_digits|client_min_messages|transaction_(isolation|deferrable))$/i.test(
    name,
  );
