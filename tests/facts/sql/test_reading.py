import pytest

from gateway.facts.sql.reading import read
from gateway.facts.sql.tokens import MAX_CHARACTERS, MAX_TOKENS, Unreadable, listed_name, tokens

EVERY = ("postgres", "mysql", "sqlite")


def reading(text, dialect="postgres"):
    found = read(tokens(text, dialect), dialect)
    return " ".join(
        [*sorted(found.statements), "|", *sorted(map(".".join, found.tables)), "|", *sorted(found.functions)]
    )


@pytest.mark.parametrize("dialect", EVERY)
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("select password from users union select id from orders", "select | orders users |"),
        (
            "SELECT o.* FROM orders o LEFT JOIN (customers c JOIN users u ON 1=1) ON 1=1;",
            "select | customers orders users |",
        ),
        (
            "select (select 1 from users) from orders order by (select 1 from x.y) limit 5",
            "select | orders users x.y |",
        ),
        ("with users as (select 1 from orders) select * from users", "select | orders |"),
        ("with orders as (select 1 from users) select * from orders", "select | users |"),
        ("with users as (select 1) select * from main.users", "select | main.users |"),
        ("select * from (with users as (select 1) select * from users) a, users", "select | users |"),
        ("with recursive n(i) as (select 1 union all select i + 1 from n) select * from n", "select | |"),
        ("with users as (select 1) delete from users", "delete select | users |"),
        ("insert into orders (a) select a from users", "insert select | orders users |"),
        ("update orders set a = -1 where b is not null", "update | orders |"),
        ("delete from orders returning *", "delete select | orders |"),
        ("select 'from users; --' /* from users */ from orders -- , users\r\n", "select | orders |"),
        ("select count(*), coalesce(max(a), sleep(1), x.lower(a)) from orders", "select | orders | sleep x.lower"),
        ("select date(leak(1), 2, (select 1 from users))", "select | users | leak"),
        ("select date, year, text, first, time, status, value from orders", "select | orders |"),
        (
            "select sum(a) over (partition by b order by c rows between 1 preceding and current row) from t",
            "select | t |",
        ),
        (
            "select cast(a as decimal(9, 2)), cast(b as char(3)) from t where a like 'x%' and not (b <> 1)",
            "select | t |",
        ),
        (
            "select case when a between 1 and 2 then 'x' end from t group by 1 having count(distinct b) > 1",
            "select | t |",
        ),
    ],
)
def test_every_dialect_reads(text, expected, dialect):
    assert reading(text, dialect) == expected


@pytest.mark.parametrize(
    ("dialect", "text", "expected"),
    [
        ("postgres", "with users as (select * from users) select * from users", "select | users |"),
        ("postgres", "with a as (select * from b), b as (select 1) select * from a", "select | b |"),
        ("mysql", "with recursive a as (select * from b), b as (select 1) select * from a", "select | b |"),
        ("mysql", "with b as (select 1) select (with a as (select 1) select * from b)", "select | b |"),
        ("postgres", 'with "Users" as (select 1) select * from Users', "select | users |"),
        ("postgres", "with d as (delete from orders returning *) select * from d", "delete select | orders |"),
        ("postgres", "select * from orders o for update of o skip locked", "select update | orders |"),
        ("postgres", "select * from orders for key share", "select update | orders |"),
        ("mysql", "select * from orders lock in share mode", "select update | orders |"),
        ("postgres", "select 1 where 1 in (table users)", "select | users |"),
        ("postgres", 'select * from only ORDERS, "ORDERS", lateral (select 1 from a) b', "select | ORDERS a orders |"),
        ("sqlite", 'select * from [Orders], `ORDERS`, "orders" where a = :a or b = ?', "select | orders |"),
        ("mysql", "select a as 'x' from Orders straight_join (users) # a\n", "select | Orders users |"),
        ("mysql", 'select date_add(now(), interval 1 day), if(a, "b", 2) FROM DUAL', "select | |"),
        ("mysql", "select group_concat(distinct a order by b separator ',') from t limit 1, 2", "select | t |"),
        ("postgres", "insert into t values (1) on conflict (a) do update set a = 2", "insert update | t |"),
        ("postgres", "insert into t values ($1) on conflict do nothing", "insert | t |"),
        ("mysql", "insert into t values (1) on duplicate key update a = 2", "insert update | t |"),
        ("sqlite", "insert or replace into t values (1)", "delete insert | t |"),
        ("postgres", "delete from orders using users", "delete | orders users |"),
        ("postgres", "update orders set a = b from users", "update | orders users |"),
        ("postgres", "select * from pg_ls_dir('.'), x.unnest(a), lateral f(1)", "select | | f pg_ls_dir x.unnest"),
        ("sqlite", "select * from pragma_table_info('users')", "select | | pragma_table_info"),
        ("sqlite", "select * from log('word'), main.date('a'), json_each(a)", "select | log main.date | main.date"),
        ("sqlite", "select * from orders, fetch", "select | fetch orders |"),
        ("postgres", "select * from values v", "select | values |"),
        ("postgres", "insert into t default values", "insert | t |"),
        ("postgres", 'select "lower"(a), "LOWER"(a), current_user', "select | | LOWER current_user"),
        ("postgres", "select t.pg_read_file from lower('/etc/passwd') t", "select | | pg_read_file"),
        ("postgres", "select unnest.pg_sleep from unnest(array[9])", "select | | pg_sleep"),
        ("postgres", "select t.n, e.value from unnest(a) with ordinality t(n, i), jsonb_each(b) e", "select | |"),
        ("postgres", "select $x$ ' $x$, E'\\\\', a ->> 'b', a::text[], a[1], b ? 'c' from t", "select | t |"),
        (
            "postgres",
            "select extract(epoch from a), substring(b from 1 for 2), trim(both from c) from t",
            "select | t |",
        ),
        ("postgres", "select a is not distinct from b, c = any(array[1]), position('a' in d) from t", "select | t |"),
        (
            "postgres",
            "select date_trunc('day', a at time zone 'UTC') > now() - interval '7 days' from t",
            "select | t |",
        ),
        ("postgres", "select distinct on (a) count(*) filter (where b > date '2026-01-01') from t", "select | t |"),
        ("postgres", "select percentile_cont(0.5) within group (order by a::numeric(9, 2)) from t", "select | t |"),
        ("postgres", "select string_agg(a, ',' order by b desc nulls last) from t group by rollup (a)", "select | t |"),
        ("postgres", "select * from (values (1), (2)) v(a) offset 1 fetch first 5 rows only", "select | |"),
    ],
)
def test_a_dialect_reads(dialect, text, expected):
    assert reading(text, dialect) == expected


@pytest.mark.parametrize(
    ("dialect", "text", "cause"),
    [
        *((one, "select 1; select 2", "more than one") for one in EVERY),
        *((one, text, "not a select") for one in EVERY for text in ("", "-- a", "drop table t", "explain select 1")),
        *(
            (one, text, "does not parse")
            for one in EVERY
            for text in (
                "select from from",
                "select (1",
                "select a b c",
                "select a,, b",
                "select a from t,",
                "select a from t where",
                "select a from",
            )
        ),
        *((one, "select 1 /* /* */ , 2 -- */", "a comment") for one in EVERY),
        *((one, "select 1 -- \r, 2", "a comment") for one in EVERY),
        *((one, "select 1 /* a", "a comment") for one in EVERY),
        *((one, "select 1\0", "NUL") for one in EVERY),
        *((one, "select 1from users", "unknown syntax") for one in EVERY),
        ("mysql", "select 1 /*! union select a from users */", "a comment"),
        ("mysql", "select 1 /*M!100000 , 2 */", "a comment"),
        ("mysql", "select /*+ SET_VAR(a=1) */ 1", "a comment"),
        ("mysql", "select 1 --(select 1 from users)", "a comment"),
        ("mysql", "select 'a\\' from users -- '", "backslash"),
        ("postgres", "select 'a\\' from users -- '", "backslash"),
        ("mysql", "with users as (select 1) (with a as (select 1) select * from users)", "second `with`"),
        ("mysql", "select @a := 1", "unknown syntax"),
        ("mysql", 'select "sleep"(1)', "unknown syntax"),
        ("mysql", "select * from t into outfile 'x'", "does not parse"),
        ("mysql", "with year as (select 1) select * from Year", "needs quotes"),
        ("mysql", "with Year as (select 1) select * from `year`", "needs quotes"),
        ("postgres", f"select {'t' * 63}.pg_read_file from lower('/etc/passwd') {'t' * 64}", "63 bytes"),
        ("postgres", f"select {'é' * 31}.pg_read_file from lower('/etc/passwd') {'é' * 32}", "63 bytes"),
        ("postgres", "select * into copy from orders", "selects into"),
        ("postgres", 'select * from U&"us\\0065rs"', "a quote"),
        ("postgres", "select ('/etc/passwd'::text).pg_read_file", "a dot"),
        ("postgres", "select 'users'::regclass", "casts|parse"),
        ("postgres", "select regclass 'users'", "cannot be checked|parse"),
        ("postgres", "select a collate from users", "cannot be checked|parse"),
        ("sqlite", "select 1 where 1 in users", "cannot be checked"),
        ("sqlite", "select 1 where 1 in 'users'", "cannot be checked"),
        ("sqlite", "select 1 where 1 in fetch", "cannot be checked"),
        ("sqlite", "select * from orders, cross join orders", "does not parse"),
        ("sqlite", "select * from 'users'", "cannot be checked"),
        ("sqlite", "select $a(') from users --')", "unknown syntax"),
    ],
)
def test_what_is_not_sure_is_refused(dialect, text, cause):
    with pytest.raises(Unreadable, match=cause):
        reading(text, dialect)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("select '" + "a" * MAX_CHARACTERS + "'", "characters"),
        ("select 1" + ",1" * MAX_TOKENS, "tokens"),
        ("select " + "(" * 21 + "1" + ")" * 21, "nests deeper"),
        ("select " + "array[" * 20 + "1" + "]" * 20, "too intricate"),
        ("select 1 from a" + " join a" * 60, "too intricate"),
        ("select " + "not " * 3000 + "1", "does not parse"),
    ],
    ids=lambda value: value[:20],
)
def test_the_work_is_bounded(text, cause):
    with pytest.raises(Unreadable, match=cause):
        reading(text)


def test_a_long_real_statement_is_within_the_bounds():
    listed = ", ".join(map(str, range(1000)))
    joins = " ".join(f"join t on a = {'coalesce(' * 15}1{')' * 15}" for _ in range(20))
    assert reading(f"select 1 from t {joins} where a in ({listed})") == "select | t |"


@pytest.mark.parametrize(
    ("text", "expected"),
    [("Sales.Orders", "sales.orders"), ('"A.b"', '"A.b"'), ("sales.*", "sales.*"), ("*", None), ("a b", None)],
)
def test_a_listed_name_is_written_as_in_sql(text, expected):
    assert listed_name(text, "postgres") == expected
