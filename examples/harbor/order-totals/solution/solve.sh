#!/bin/bash
python3 /solution/totals.py > totals.json
