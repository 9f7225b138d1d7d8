"""A section is a mapping in policy.yaml or a case file. It refuses unknown keys, and limits that are left blank."""

from typing import Any

from pydantic import (
    BaseModel,
    ConfigDict,
    ValidationInfo,
    field_validator,
    model_validator,
)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _empty_section(cls, value: Any) -> Any:
        return {} if value is None else value

    @field_validator("*", mode="before")
    @classmethod
    def _usable(cls, value: Any, info: ValidationInfo) -> Any:
        if value is not None:
            return value
        # A blank `max:` or `principals:` is an unfinished limit, and must not read as no limit.
        default = cls.model_fields[info.field_name or ""].default
        if isinstance(default, Section) or default in ({}, []):
            return default
        raise ValueError("give this a value, or remove it")
