"""Conversations of many turns: rules, context policies, metrics and generated suites."""
