"""Applies the remedies of `manalyze advise` for real."""

from harness import MIB


def allowed_error(remedy):
    return 0.1 if remedy["kind"] == "setting" else 0.2


def checked(advice):
    return [remedy for remedy in advice["remedies"] if remedy["checked"]]


def describe(remedy, saved):
    return f"said {remedy['saves'] / MIB:.1f} MiB, saved {saved / MIB:.1f}: {remedy['text']}"
