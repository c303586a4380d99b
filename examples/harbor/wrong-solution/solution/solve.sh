#!/bin/bash
# Flawed on purpose: it counts the word anywhere in a line.
grep -c ERROR app.log > count.txt
