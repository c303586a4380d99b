#!/bin/bash
for _ in 1 2 3; do counter POST; done
