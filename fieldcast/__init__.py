"""Calibrated forecast maps and coherent samples for rain and disease data."""
