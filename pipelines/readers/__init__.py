"""Readers: a user's files in, a `Reading` out."""
