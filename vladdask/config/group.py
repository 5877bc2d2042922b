"""The base of each group of settings."""

from typing import Any

from pydantic import BaseModel, ConfigDict


class Group(BaseModel):
    """Settings that affect one stage. Stored objects are named by the groups they depend on."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    def part(self, *groups: type["Group"]) -> dict[str, Any]:
        """The values of these groups' fields, as JSON."""
        names = {name for group in groups for name in group.model_fields}
        return self.model_dump(mode="json", include=names)
