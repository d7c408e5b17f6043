"""What every table of fieldcast.toml has in common."""

from typing import Any

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """Frozen, and strict about names so that a misspelt setting is refused. Field docstrings become the comments."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False)

    def chosen(self) -> dict[str, Any]:
        """The settings that differ from their defaults. A hash of them outlasts a release that adds settings."""
        return self.model_dump(mode="json", exclude_defaults=True)
