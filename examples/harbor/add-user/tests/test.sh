#!/bin/bash
if [ "$(stat -c %U /srv/releases)" = deploy ]; then echo 1; else echo 0; fi > /logs/verifier/reward.txt
