"""Covariates with files of their own, brought onto a project's sites and time steps."""
