"""Credentials and cleanstage's own outputs: how they are recognised, and how secrets are taken out."""
