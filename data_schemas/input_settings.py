"""The settings that say how a project's input is read."""

from data_schemas.section import Section


class DataSettings(Section):
    """Where the observations come from and how they are read."""

    files: list[str]
    """Input files. They are read again on each run, so add to them in place."""
