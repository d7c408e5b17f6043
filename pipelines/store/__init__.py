"""Everything a project has made, as immutable files named by pointers."""
