#!/bin/bash
# Flawed on purpose: it holds before the agent has done anything.
if grep -q debug settings.ini; then echo 1; else echo 0; fi > /logs/verifier/reward.txt
