#!/bin/bash
if cmp /tests/expected.txt sorted.txt; then echo 1; else echo 0; fi > /logs/verifier/reward.txt
