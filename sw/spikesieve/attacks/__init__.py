"""Attacks on event recordings, and the judge that decides whether they worked."""
