"""Servers that a run polls. Each keeps a local folder of files up to date, and the readers do the rest."""
