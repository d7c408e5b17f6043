"""Scoring forecasts against what was then observed."""
