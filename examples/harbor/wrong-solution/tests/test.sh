#!/bin/bash
if [ "$(cat count.txt)" = 1 ]; then echo 1; else echo 0; fi > /logs/verifier/reward.txt
