"""These are the matchers that policy.yaml may put on an argument, and the ways in which they nest.

Rego has no recursion, so each level is a class of its own: `Tests`, `WholeTests`, `Matchers` and then `Constraint`.
"""

# ruff: noqa: RUF012 (pydantic copies each default, and ruff cannot see that a Section is a model)

from collections.abc import Iterator
from importlib.metadata import distributions
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from gateway.facts.mistakes import Location
from gateway.facts.sql.tokens import Dialect, listed_name, lower
from gateway.policy.language import values
from gateway.policy.language.section import Section
from gateway.policy.language.values import Amount, Name, Number


class Sql(Section):
    dialect: Dialect
    statements: Annotated[list[Literal["select", "insert", "update", "delete"]], Field(min_length=1)] = ["select"]
    tables: list[Name] | None = None
    functions: list[Name] = []

    @model_validator(mode="after")
    def _can_be_parsed(self) -> Self:
        if any(distributions(name="sqlglotc")):
            raise ValueError("nothing bounds the work of sqlglot's compiled build; uninstall the package sqlglotc")
        return self

    @field_validator("tables", "functions")
    @classmethod
    def _in_normal_form(cls, names: list[str], info: ValidationInfo) -> list[str]:
        dialect, of_tables = info.data.get("dialect", "postgres"), info.field_name == "tables"
        found = [listed_name(name, dialect) or "" for name in names]
        if not all(name and (of_tables or not name.endswith(".*")) for name in found):
            examples = "orders, sales.orders or sales.*" if of_tables else "net_price or sales.net_price"
            raise ValueError(f"write each name as in SQL, such as {examples}")
        return found if of_tables or dialect != "mysql" else [*map(lower, found)]


class Tests(Section):
    enum: values.Members | None = None
    """One of these strings, numbers or booleans."""
    pattern: values.Pattern | None = None
    """A string that this RE2 pattern matches whole."""
    min: Number | None = None
    """A number no less than this."""
    max: Number | None = None
    """A number no greater than this."""
    hosts: values.Hosts | None = None
    """An http or https URL on one of these hosts, and any port unless one is named. `*.example.com` covers only
    subdomains."""
    under: values.Roots | None = None
    """A POSIX path in one of these folders, once `..` is resolved. A relative folder admits only relative paths."""
    emails: values.Emails | None = None
    """One address, with or without a display name, that matches one of these in any case. `*` is a wildcard."""
    same_as: values.RequestField | None = None
    """The value of this field of the request, such as `metadata.KEY`, `user` or `tenant`. `42` equals `"42"`.
    If the field is absent, nothing passes."""
    commands: values.Commands | None = None
    """A line of bash in which every command starts with one of these."""
    sql: Sql | None = None
    """One SQL statement."""
    given_by: values.Sources | None = Field(None, alias="from")
    """A value that one of these sources gave: `user`, `system` or a kind under `vouches`."""
    links_from: values.Sources | None = None
    """A text in which every link and email address came from these sources."""

    @model_validator(mode="after")
    def _range(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("`min` is above `max`; swap them")
        return self


def _not_empty(matchers: Tests) -> Tests:
    if not matchers.model_fields_set:
        raise ValueError("give this at least one matcher, or remove it")
    return matchers


def _excludable(matchers: Tests) -> Tests:
    if matchers.sql:
        raise ValueError("`sql` cannot be under `not`; list the statements and tables that are allowed")
    return _not_empty(matchers)


def _of_a_part(tests: Tests) -> Tests:
    if others := _not_empty(tests).model_fields_set & {"min", "max", "commands", "sql", "given_by", "links_from"}:
        name = min(others).replace("given_by", "from")
        raise ValueError(f"`{name}` cannot test a word or a path; use under, pattern, enum, hosts, emails or same_as")
    return tests


_PartTests = Annotated[Tests, AfterValidator(_of_a_part)]


class Each(Tests):
    """These are the matchers for each operand of a line, or each path of a patch."""

    any: Annotated[list[_PartTests], Field(min_length=1)] | None = None
    excluded: _PartTests | None = Field(None, alias="not")


class WholeTests(Tests):
    """These are the matchers for an argument's whole value."""

    operands: Annotated[Each, AfterValidator(_of_a_part)] | None = None
    """A line of bash whose operands each pass these matchers."""
    patch: Annotated[Each, AfterValidator(_of_a_part)] | None = None
    """A `*** Begin Patch` text whose paths each pass these matchers."""

    def with_parts(self, *location: str | int) -> Iterator[tuple[Location, Tests]]:
        yield location, self
        for name, each in (("operands", self.operands), ("patch", self.patch)):
            if each:
                yield (*location, name), each
                yield from (((*location, name, "any", index), one) for index, one in enumerate(each.any or ()))
                if each.excluded:
                    yield (*location, name, "not"), each.excluded


_NOT_IN_NOT = "this has a `not` inside a `not`; say what is allowed instead"


def _excludes(tests: WholeTests) -> Tests:
    if any(each and each.excluded for each in (tests.operands, tests.patch)):
        raise ValueError(_NOT_IN_NOT)
    return _excludable(tests)


class Alternative(WholeTests):
    excluded: Annotated[WholeTests, AfterValidator(_excludes)] | None = Field(None, alias="not")


class Matchers(WholeTests):
    any: Annotated[list[Annotated[Alternative, AfterValidator(_not_empty)]], Field(min_length=1)] | None = None
    """A value that passes one of these sets of matchers."""

    def sets(self) -> Iterator[tuple[Location, Tests]]:
        """Yields itself, and each set of matchers inside it."""
        yield from self.with_parts()
        for index, alternative in enumerate(self.any or ()):
            yield from alternative.with_parts("any", index)
            if alternative.excluded is not None:
                yield from alternative.excluded.with_parts("any", index, "not")


class Constraint(Matchers):
    optional: bool = False
    """An absent argument too. Null and an empty array are absent."""
    max_total: Amount | None = None
    """A number, while the run's sum stays within this. Negative values count as 0. It cannot be under `unless`."""
    excluded: Matchers | None = Field(None, alias="not")
    """A value that matches none of these matchers. Here `min` with `max` is one range, and a pattern's `.`
    matches line breaks."""

    @field_validator("excluded")
    @classmethod
    def _excludes_something(cls, excluded: Matchers) -> Matchers:
        for tests in (excluded, *(excluded.any or ())):
            _excludes(tests)
        if any(alternative.excluded for alternative in excluded.any or ()):
            raise ValueError(_NOT_IN_NOT)
        return excluded

    def sides(self) -> Iterator[tuple[Location, Tests]]:
        yield from self.sets()
        if self.excluded is not None:
            yield from ((("not", *location), tests) for location, tests in self.excluded.sets())


class Exemption(Constraint):
    @field_validator("max_total")
    @classmethod
    def _no_total(cls, _: object) -> None:
        raise ValueError("a total over the run can deny, but cannot hold; move it to `arguments`")
